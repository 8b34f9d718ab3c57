// Which instruction sets this CPU, and its operating system, can run.
#include "kernels.h"

#ifdef __x86_64__
#include <cpuid.h>

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static int find_vector_kernels(const Kernels **found) {
    unsigned a, b, c, d, saved, count = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return 0;
    // The registers that the system saves when it switches threads
    enum { SAVES_256_BITS = 0x06, SAVES_512_BITS = 0xe6 };
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!has_all(saved, SAVES_256_BITS) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
        !(b & bit_AVX2))
        return 0;
    if (has_all(saved, SAVES_512_BITS) && has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512VL)) {
        if (c & bit_AVX512VNNI) found[count++] = &kernels_avx512_vnni;
        found[count++] = &kernels_avx512;
    }
    found[count++] = &kernels_avx2;
    return (int)count;
}
#elif defined(__aarch64__)
static int find_vector_kernels(const Kernels **found) {
    found[0] = &kernels_neon; // Every 64-bit Arm has it.
    return 1;
}
#else
static int find_vector_kernels(const Kernels **found) {
    (void)found;
    return 0;
}
#endif

const Kernels *specserve_kernels(int index) {
    const Kernels *found[4];
    int count = find_vector_kernels(found);
    found[count++] = &kernels_portable;
    return index >= 0 && index < count ? found[index] : NULL;
}

const char *specserve_kernels_name(const Kernels *kernels) { return kernels->name; }
