// Small integer helpers. The macros evaluate their arguments more than once.
#ifndef CB_BASE_ARITHMETIC_H
#define CB_BASE_ARITHMETIC_H

#define CB_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CB_MAX(a, b) ((a) > (b) ? (a) : (b))
#define CB_CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define CB_ROUND_UP(a, b) (CB_CEIL_DIV(a, b) * (b))
#define CB_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#endif
