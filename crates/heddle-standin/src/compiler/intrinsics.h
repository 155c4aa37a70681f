// What Heddle's printer gives NVRTC as inline PTX (ptx.cuh) and hiprtc as builtins (amdgcn.cuh),
// written for the host.

inline standin::u64 h_ballot(standin::u64 lanes, bool vote) { return standin::matching(lanes, vote, 1); }
template <class T> T h_shuffle(standin::u64 lanes, T value, unsigned lane) {
  return standin::shuffle(lanes, value, lane % warpSize);
}
inline void h_effect() { standin::pause(); }
template <unsigned N> unsigned h_opaque() { return N; }

#ifdef STANDIN_HIP
// It only binds AMD's compiler.
inline void h_meet() {}
#else
inline void h_meet() { __syncwarp(); }

inline unsigned short h_f32_to_bf16(float x) {
  unsigned bits = __float_as_uint(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
inline unsigned short h_f32_to_f16(float x) { return x != x ? 0x7fff : standin::bits<unsigned short>(_Float16(x)); }
inline float h_f16_to_f32(unsigned short x) { return standin::bits<_Float16>(x); }

#define h_f32_to_i32 __float2int_rz
#define h_f32_to_u32 __float2uint_rz
#define h_f32_to_i64 __float2ll_rz
#define h_f32_to_u64 __float2ull_rz
#define h_f64_to_i32 __double2int_rz
#define h_f64_to_u32 __double2uint_rz
#define h_f64_to_i64 __double2ll_rz
#define h_f64_to_u64 __double2ull_rz
#endif

#define h_fast_exp2 exp2f
#define h_fast_log2 log2f
#define h_fast_sin sinf
#define h_fast_cos cosf
#define h_fast_recip __frcp_rn
#define h_fast_sqrt sqrtf
#define h_fast_rsqrt rsqrtf
#define h_fast_tanh tanhf
