// All that differs between instruction sets. The build defines ISA_<name> for one of them.
//
// LANES is the floats in a register. TILE_TOKENS is how many tokens a product handles at once:
// each takes four registers for its sums.
#pragma once

#include <stdint.h>
#include <string.h>

#if defined(ISA_avx512) || defined(ISA_avx512_vnni)
#include <immintrin.h>
#define LANES 16
#define TILE_TOKENS 6
#elif defined(ISA_avx2)
#include <immintrin.h>
#define LANES 8
#define TILE_TOKENS 3
#elif defined(ISA_neon)
#include <arm_neon.h>
#define LANES 4
#define TILE_TOKENS 5
#else
#define LANES 4
#define TILE_TOKENS 2
#endif

#define INLINE static inline __attribute__((always_inline))

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));
typedef int16_t Shorts __attribute__((vector_size(4 * LANES))); // Twice as many lanes
typedef float Float4 __attribute__((vector_size(16)));

INLINE Floats splat(float x) { return x - (Floats){0}; }

// With only 16 registers, a load that the compiler moves ahead pushes a sum out to memory, which
// halves the speed. Nothing is moved across this.
INLINE Floats in_order(Floats x) {
#ifdef ISA_avx2
    __asm__ volatile("" : "+x"(x) : : "memory");
#endif
    return x;
}

// Each set defines these:
//   load_fp16, load_bf16   LANES weights, widened to floats
//   load_int8              2 * LANES weights, widened to shorts
//   add_product            sum + a * b
//   add_int_products       sum + a * b, two products to a lane. Exact.
//   sum_lanes              the sum of each of four vectors, all four in the same order

#if LANES >= 8
INLINE Float4 sum_eight_lanes(__m256 a, __m256 b, __m256 c, __m256 d) {
    __m256 ab = _mm256_unpacklo_ps(a, b) + _mm256_unpackhi_ps(a, b);
    __m256 cd = _mm256_unpacklo_ps(c, d) + _mm256_unpackhi_ps(c, d);
    __m256 halves = _mm256_shuffle_ps(ab, cd, 0x44) + _mm256_shuffle_ps(ab, cd, 0xee);
    return _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1);
}
#endif

#if defined(ISA_avx512) || defined(ISA_avx512_vnni)
INLINE Floats load_fp16(const void *p) { return _mm512_cvtph_ps(_mm256_loadu_si256(p)); }
INLINE Floats load_bf16(const void *p) {
    return (Floats)((Bits)_mm512_cvtepu16_epi32(_mm256_loadu_si256(p)) << 16);
}
INLINE Shorts load_int8(const void *p) {
    return (Shorts)_mm512_cvtepi8_epi16(_mm256_loadu_si256(p));
}
INLINE Floats add_product(Floats sum, Floats a, Floats b) { return _mm512_fmadd_ps(a, b, sum); }
INLINE Ints add_int_products(Ints sum, Shorts a, Shorts b) {
#ifdef ISA_avx512_vnni
    return (Ints)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
#else
    return sum + (Ints)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#endif
}
INLINE __m256 fold(Floats x) {
    return _mm512_castps512_ps256(x) + (__m256)_mm512_extractf64x4_pd((__m512d)x, 1);
}
INLINE Float4 sum_lanes(Floats a, Floats b, Floats c, Floats d) {
    return sum_eight_lanes(fold(a), fold(b), fold(c), fold(d));
}

#elif defined(ISA_avx2)
INLINE Floats load_fp16(const void *p) { return _mm256_cvtph_ps(_mm_loadu_si128(p)); }
INLINE Floats load_bf16(const void *p) {
    return (Floats)((Bits)_mm256_cvtepu16_epi32(_mm_loadu_si128(p)) << 16);
}
INLINE Shorts load_int8(const void *p) { return (Shorts)_mm256_cvtepi8_epi16(_mm_loadu_si128(p)); }
INLINE Floats add_product(Floats sum, Floats a, Floats b) { return _mm256_fmadd_ps(a, b, sum); }
INLINE Ints add_int_products(Ints sum, Shorts a, Shorts b) {
    return sum + (Ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}
INLINE Float4 sum_lanes(Floats a, Floats b, Floats c, Floats d) {
    return sum_eight_lanes(a, b, c, d);
}

#elif defined(ISA_neon)
INLINE Floats load_fp16(const void *p) { return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(p))); }
INLINE Floats load_bf16(const void *p) {
    return (Floats)vshll_n_u16(vreinterpret_u16_u8(vld1_u8(p)), 16);
}
INLINE Shorts load_int8(const void *p) { return vmovl_s8(vld1_s8(p)); }
INLINE Floats add_product(Floats sum, Floats a, Floats b) { return vfmaq_f32(sum, a, b); }
INLINE Ints add_int_products(Ints sum, Shorts a, Shorts b) {
    return vmlal_high_s16(vmlal_s16(sum, vget_low_s16(a), vget_low_s16(b)), a, b);
}
INLINE Float4 sum_lanes(Floats a, Floats b, Floats c, Floats d) {
    return vpaddq_f32(vpaddq_f32(a, b), vpaddq_f32(c, d));
}

#else
INLINE Bits load_16_bits(const void *p) {
    uint16_t __attribute__((vector_size(2 * LANES))) narrow;
    memcpy(&narrow, p, sizeof narrow);
    return __builtin_convertvector(narrow, Bits);
}
// In a float's place, the exponent is 112 too small. Its largest value means infinity or NaN.
INLINE Floats load_fp16(const void *p) {
    Bits half = load_16_bits(p), special = (Bits)((half & 0x7c00) == 0x7c00) & 0x7f800000;
    Floats size = (Floats)((half & 0x7fff) << 13) * 0x1p112f;
    return (Floats)((Bits)size | special | (half & 0x8000) << 16);
}
INLINE Floats load_bf16(const void *p) { return (Floats)(load_16_bits(p) << 16); }
INLINE Shorts load_int8(const void *p) {
    int8_t __attribute__((vector_size(2 * LANES))) narrow;
    memcpy(&narrow, p, sizeof narrow);
    return __builtin_convertvector(narrow, Shorts);
}
INLINE Floats add_product(Floats sum, Floats a, Floats b) { return sum + a * b; }
INLINE Ints add_int_products(Ints sum, Shorts a, Shorts b) {
    for (int i = 0; i < LANES; i++) sum[i] += a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1];
    return sum;
}
INLINE float sum_of(Floats x) { return (x[0] + x[1]) + (x[2] + x[3]); }
INLINE Float4 sum_lanes(Floats a, Floats b, Floats c, Floats d) {
    return (Float4){sum_of(a), sum_of(b), sum_of(c), sum_of(d)};
}
#endif
