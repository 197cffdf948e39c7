// Messages are written with options as flags. This gives them in the caller's spelling.
#ifndef CB_LIB_OPTIONS_STYLE_H
#define CB_LIB_OPTIONS_STYLE_H

#include <corebert.h>

// Rewrites each "--max-length" in place, unless it is in quotes or within one of the values of
// `given`, the call's options. That may be NULL.
void cb_restyle_options(char *message, corebert_option_style style, const char *const *given);

#endif
