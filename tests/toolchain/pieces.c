/* usage: pieces THREADS FILE. Writes each piece that the library cuts to the file piece.FIRST.ROWS.
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime.h"

int main(int argc, char **argv) {
    size_t bytes;
    const tgv_packed *matrix = tgv_read_file(argv[argc - 1], &bytes);
    tgv_product *plan;
    assert(tgv_plan(NULL, TGV_STACKED, &matrix, 1, atoi(argv[1]), &plan) == TGV_OK);
    for (const tgv_share *share = plan->shares; share < plan->shares + atoi(argv[1]); share++) {
        if (share->rows) {
            char name[64], *tiles = malloc(share->pieces->bytes);
            tgv_cut(matrix, share->pieces, tiles);
            sprintf(name, "piece.%zu.%zu", share->first_row, share->rows);
            FILE *stream = fopen(name, "wb");
            fwrite(tiles, 1, share->pieces->bytes, stream);
            fclose(stream);
            free(tiles);
        }
    }
    free(plan);
    free((void *)matrix);

    /* Offsets do not wrap at 32 bits. */
    const tgv_packed huge = {.rows = 1 << 20,
                             .cols = 1 << 20,
                             .tile_rows = 4,
                             .tile_bytes = 8 << 20,
                             .payload_bytes = 2ull << 40};
    assert(tgv_plan(NULL, TGV_STACKED, &(const tgv_packed *){&huge}, 1, 4, &plan) == TGV_OK);
    assert(plan->shares[3].bytes == 1ull << 39);
    free(plan);
}
