/* For weights with a scale for each row and group of 128 columns, or a multiple. The header has the
 * idea. */
enum { GROUP = 128 };

#include "private/dot_groups.h"

const tgv_kernel tgv_sve_dot_grouped = {"dot_grouped", tgv_grouped_prepared_bytes,
                                        tgv_grouped_prepare, tgv_grouped_run,
                                        tgv_grouped_run_batch};
