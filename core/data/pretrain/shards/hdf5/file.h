// MLPerf's shards, as HDF5's library reads them.
#ifndef CB_DATA_PRETRAIN_SHARDS_HDF5_FILE_H
#define CB_DATA_PRETRAIN_SHARDS_HDF5_FILE_H

#include "core/data/pretrain/shards/shard.h"

extern const cb_shard_format CB_HDF5_FILE;

// Whether the row came with the last that was read, and so costs nothing.
bool cb_hdf5_is_loaded(const cb_shard *shard, size_t row);

#endif
