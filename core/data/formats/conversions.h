#include "core/data/formats/annotated.h" // TRANSITIONAL
