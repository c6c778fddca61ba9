// Inlining hints. A count is only fast when a model's rules fold into one function, so that options and ranks
// become constants. Define FLOPWISE_NO_FORCED_INLINING, in every file of a program, to compile faster instead.
#pragma once

#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__) && !defined(FLOPWISE_NO_FORCED_INLINING)
#define FLOPWISE_FLATTEN [[gnu::flatten]]
#if defined(__clang__)
// Clang's flatten reaches one call deep, so each function on the way asks for itself.
#define FLOPWISE_INLINE [[gnu::always_inline]]
#define FLOPWISE_UNROLL _Pragma("unroll 8")
#else
#define FLOPWISE_INLINE
#define FLOPWISE_UNROLL _Pragma("GCC unroll 8")
#endif
#else
#define FLOPWISE_FLATTEN
#define FLOPWISE_INLINE
#define FLOPWISE_UNROLL
#endif

#define FLOPWISE_COLD [[gnu::cold, gnu::noinline]]
