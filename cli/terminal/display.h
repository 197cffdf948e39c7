#include "cli/terminal/format.h"
