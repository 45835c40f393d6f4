/* For weights with a scale for each row and group of 64 columns. The header has the idea. */
enum { GROUP = 64 };

#include "private/dot_groups.h"

const tgv_kernel tgv_sve_dot_grouped_64 = {"dot_grouped_64", tgv_grouped_prepared_bytes,
                                           tgv_grouped_prepare, tgv_grouped_run,
                                           tgv_grouped_run_batch};
