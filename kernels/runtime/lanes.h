/* Floats a vector at a time with SVE, and one at a time without, so that a loop is written once. */
#ifndef TGV_LANES_H
#define TGV_LANES_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>

typedef svfloat32_t lanes;
typedef svbool_t lane_mask;

#define LANES svcntw()
#define ALL_LANES svptrue_b32()
#define LANES_BELOW(first, end) svwhilelt_b32_u64(first, end)
#define SPREAD(value) svdup_f32(value)
#define LOAD(mask, from, vector) svld1_vnum(mask, from, vector)
#define STORE(mask, to, vector, a) svst1_vnum(mask, to, vector, a)
#define ADD(a, b) svadd_x(ALL_LANES, a, b)
#define TIMES(a, b) svmul_x(ALL_LANES, a, b)
#define ADD_SQUARE(sum, a) svmla_x(ALL_LANES, sum, a, a)
#define POSITIVE_PART(a) svmax_x(ALL_LANES, a, 0.0f)
#define TOTAL(a) svaddv(ALL_LANES, a)
#define ARE_FINITE(a) !svptest_any(ALL_LANES, svnot_z(ALL_LANES, svacle(ALL_LANES, a, FLT_MAX)))
#else
typedef float lanes;
typedef bool lane_mask;

#define LANES 1
#define ALL_LANES true
#define LANES_BELOW(first, end) true
#define SPREAD(value) (value)
#define LOAD(mask, from, vector) ((void)(mask), (from)[vector])
#define STORE(mask, to, vector, a) ((to)[vector] = (a))
#define ADD(a, b) ((a) + (b))
#define TIMES(a, b) ((a) * (b))
#define ADD_SQUARE(sum, a) ((sum) + (a) * (a))
#define POSITIVE_PART(a) ((a) > 0 ? (a) : 0)
#define TOTAL(a) (a)
#define ARE_FINITE(a) (fabsf(a) <= FLT_MAX)
#endif

#endif
