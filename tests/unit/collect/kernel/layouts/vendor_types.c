// Stands for a vendor's ib_core. layouts_test.cpp reads the DWARF of this file.
#include "vendor_types.h"

struct ib_qp vendor_qp;

int vendor_function(void) { return vendor_qp.res.valid; }

int cold_part(void) __asm__("vendor_function.cold");
int cold_part(void) { return 0; }
