/* Hints that make GCC and Clang emit a loop as it is written. None changes a result. */
#ifndef TGV_SCHEDULE_H
#define TGV_SCHEDULE_H

/* Vectors cannot be array elements, so the kernels keep arrays of pointers to them. Once every call
 * is inlined and every short loop unrolled, those are plain registers. */
#define TGV_INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define TGV_UNROLL _Pragma("unroll")
#define TGV_KEEP_ROLLED _Pragma("nounroll")
#else
#define TGV_UNROLL _Pragma("GCC unroll 24")
#define TGV_KEEP_ROLLED _Pragma("GCC unroll 1")
#endif

/* Ends a stage of a software pipeline, which the compiler's scheduler would otherwise undo. The
 * second also keeps loads and stores on their side. Neither emits an instruction. */
#define TGV_END_STAGE() __asm__ volatile("")
#define TGV_KEEP_ORDER() __asm__ volatile("" ::: "memory")

/* Hides a pointer's stride. GCC otherwise keeps extra copies of it in a loop, and Clang rebuilds
 * every address from one counter. */
#define TGV_HIDE(pointer) __asm__("" : "+r"(pointer))

/* Clang moves arithmetic across those, but not across this, which an old Clang may not accept. */
#if defined(__clang__) && __clang_major__ >= 12
#define TGV_PIN(vector) __asm__ volatile("" : "+w"(vector))
#else
#define TGV_PIN(vector) (void)0
#endif

#endif
