/* Without mask registers, a mask is all ones or all zeros in each lane of a vector. */
typedef vi32 mask;
/* A splat names its argument once for each lane, and a set may be a long expression. */
#define to_mask(set) ({ u32 set_ = (set); (mask)((splat32(u32, set_) & (1 << LANE)) == (1 << LANE)); })
#define half_mask(m, part) widen_i32_i64((hi32)half##part((vu32)(m)))
#define join_masks(a, b) ((mask)low_words(a, b))
#define compare(type, a, op, b, predicate) ((a) op (b))

#define lesser(type, bits, a, b) (v##type)select##bits((vi##bits)((a) < (b)), a, b)
#define greater(type, bits, a, b) (v##type)select##bits((vi##bits)((b) < (a)), a, b)
#define min_i64(a, b) lesser(i64, 64, a, b)
#define max_i64(a, b) greater(i64, 64, a, b)
#define min_u64(a, b) lesser(u64, 64, a, b)
#define max_u64(a, b) greater(u64, 64, a, b)
#ifndef min_i32
#define min_i32(a, b) lesser(i32, 32, a, b)
#define max_i32(a, b) greater(i32, 32, a, b)
#define min_u32(a, b) lesser(u32, 32, a, b)
#define max_u32(a, b) greater(u32, 32, a, b)
#endif
#ifndef min_f32
#define min_f32(a, b) lesser(f32, 32, a, b)
#define max_f32(a, b) greater(f32, 32, a, b)
#define min_f64(a, b) lesser(f64, 64, a, b)
#define max_f64(a, b) greater(f64, 64, a, b)
#endif

/* The lanes that are off may lie outside the memory, or be another thread's to write. */
#define load_each(type, bits, p, on) \
    ({ type r_ = {0}; each_lane(l_, on) r_[l_] = ((const u##bits *)(p))[l_]; r_; })
#define store_each(type, bits, p, v, on) \
    ({ type v_ = (v); each_lane(l_, on) ((u##bits *)(p))[l_] = v_[l_]; })
#ifndef load_part32
#define load_part32(p, on) load_each(vu32, 32, p, on)
#define load_part64(p, on) load_each(vu64, 64, p, on)
#define store_part32(p, v, on) store_each(vu32, 32, p, v, on)
#define store_part64(p, v, on) store_each(vu64, 64, p, v, on)
#endif
#define load_part8(p, on) load_each(vu32, 8, p, on)
#define load_part16(p, on) load_each(vu32, 16, p, on)
#define store_part8(p, v, on) store_each(vu32, 8, p, v, on)
#define store_part16(p, v, on) store_each(vu32, 16, p, v, on)

#define gather32(p, at, on) gather_each(vu32, 32, p, at, on, 0, WIDTH)
#define gather64(p, at, on, part) gather_each(vu64, 64, p, at, on, part * HALF, HALF)
