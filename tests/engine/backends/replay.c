// Runs one pass outside Python: under a sanitizer, or on an emulated CPU.
//
// The input is the memory of that pass, block by block, and then the pointers between blocks.
// Each block gets an allocation of its exact size, so a sanitizer sees any step out of it.
// The output is the same blocks, after the pass.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

static size_t read_number(void) {
    uint64_t number;
    if (fread(&number, sizeof number, 1, stdin) != 1) exit(2);
    return number;
}

int main(void) {
    const size_t count = read_number();
    char **blocks = malloc(count * sizeof *blocks);
    size_t *sizes = malloc(count * sizeof *sizes);
    for (size_t i = 0; i < count; i++) {
        blocks[i] = malloc(sizes[i] = read_number());
        if (fread(blocks[i], 1, sizes[i], stdin) != sizes[i]) exit(2);
    }
    for (size_t pointers = read_number(); pointers; pointers--) {
        size_t block = read_number(), offset = read_number(), target = read_number();
        memcpy(blocks[block] + offset, &blocks[target], sizeof(void *));
    }
    const Model *model = (const Model *)blocks[read_number()];
    const Pass *pass = (const Pass *)blocks[read_number()];

    Pool *pool = specserve_start_pool(3);
    const int status = specserve_forward(&KERNELS, pool, model, pass);
    specserve_stop_pool(pool);
    for (size_t i = 0; i < count; i++) {
        fwrite(blocks[i], 1, sizes[i], stdout);
        free(blocks[i]);
    }
    free(blocks);
    free(sizes);
    return status;
}
