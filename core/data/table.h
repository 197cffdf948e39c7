// CSV and TSV files, read whole into cells.
#ifndef CB_DATA_TABLE_H
#define CB_DATA_TABLE_H

#include <stddef.h>

#include "core/base/error.h"
#include "core/base/text.h"

typedef enum { CB_DETECT, CB_YES, CB_NO } cb_choice;

// What is left zero is detected.
typedef struct {
    char delimiter;
    cb_choice quoted; // whether a double quote starts an RFC 4180 field, or is just text
    cb_choice header;
} cb_dialect;

typedef struct {
    cb_buffer content;
} cb_table;

#endif
