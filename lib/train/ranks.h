// A run as one of a launcher's ranks: joining, dividing the machine, and checking each other.
#ifndef CB_LIB_TRAIN_RANKS_H
#define CB_LIB_TRAIN_RANKS_H

#include "lib/session.h"
#include "lib/train/settings.h"

// Joins the launcher's other ranks, or leaves `*comm` NULL if there are none, and gives the
// unopened session its share of the machine. `status` is that of reading the settings, and is
// passed on. All ranks but 0 are muted until they leave, which they must do whatever the result.
cb_status cb_ranks_join(cb_comm **comm, const cb_train_settings *settings, cb_status status,
                        cb_session *session, cb_findings *findings, cb_error *err);
// Checks that this rank is about to do what rank 0 is.
cb_status cb_ranks_compare(cb_comm *comm, const json_t *identity, const cb_session *session,
                           cb_error *err);
// Gives the whole group's status. Only rank 0 keeps the message, or a rank that has lost the
// others.
cb_status cb_ranks_leave(cb_comm *comm, cb_status status, cb_error *err);

#endif
