// Stands in for the compiler's header, so that the AVX-512 kernels run on a CPU with AVX2.
#pragma once

#include_next <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>

// Older releases of SIMDe lack these two. Each is its 256-bit form on both halves.
#define ON_BOTH_HALVES(Whole, Half, widen, x) \
    ((union { Half halves[2]; Whole whole; }){{widen(simde_mm256_extracti128_si256(x, 0)), \
                                               widen(simde_mm256_extracti128_si256(x, 1))}}.whole)
#ifndef _mm512_cvtph_ps
#define _mm512_cvtph_ps(x) ON_BOTH_HALVES(simde__m512, simde__m256, simde_mm256_cvtph_ps, x)
#endif
#ifndef _mm512_cvtepu16_epi32
#define _mm512_cvtepu16_epi32(x) ON_BOTH_HALVES(simde__m512i, simde__m256i, simde_mm256_cvtepu16_epi32, x)
#endif

// They also give this name the wrong arguments.
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
