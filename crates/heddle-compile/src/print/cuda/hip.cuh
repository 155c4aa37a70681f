// What AMD's dialect does in plain HIP. See dialect.rs for how it is chosen.

// A vote alone would be dropped where nobody reads it, and the meeting with it.
static __device__ __forceinline__ u64 h_regroup(u64 lanes, bool stays) {
  h_meet();
  return h_ballot(lanes, stays);
}

// HIP's `__syncthreads_or` gives work to each wave's first lane, which may have returned.
static __device__ __forceinline__ bool h_group_any(bool vote) {
  __shared__ u32 any;
  any = 0;
  __syncthreads();
  if (vote) any = 1;
  __syncthreads();
  bool outcome = any;
  __syncthreads();
  return outcome;
}

template <class T, class F> static __device__ __forceinline__ T h_bits_as(F from) {
  return __builtin_bit_cast(T, from);
}

static __device__ __forceinline__ u16 h_f32_to_bf16(float x) {
  u32 bits = __float_as_uint(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static __device__ __forceinline__ u16 h_f32_to_f16(float x) { return h_bits_as<u16>((_Float16)x); }

static __device__ __forceinline__ float h_f16_to_f32(u16 x) { return h_bits_as<_Float16>(x); }

static __device__ __forceinline__ u32 h_pack_f16(float low, float high) {
  return h_f32_to_f16(low) | (u32)h_f32_to_f16(high) << 16;
}

static __device__ __forceinline__ u32 h_pack_bf16(float low, float high) {
  return h_f32_to_bf16(low) | (u32)h_f32_to_bf16(high) << 16;
}

// As a float, the greatest integer is itself or the next power of two. Either is a fit bound.
template <class T, class F> static __device__ __forceinline__ T h_saturate(F x) {
  T least = T(-1) < 0 ? T(1ull << (8 * sizeof(T) - 1)) : 0, greatest = ~least;
  return x != x ? 0 : x <= F(least) ? least : x >= F(greatest) ? greatest : T(x);
}

static __device__ __forceinline__ i32 h_f32_to_i32(float x) { return h_saturate<i32>(x); }

static __device__ __forceinline__ u32 h_f32_to_u32(float x) { return h_saturate<u32>(x); }

static __device__ __forceinline__ i64 h_f32_to_i64(float x) { return h_saturate<i64>(x); }

static __device__ __forceinline__ u64 h_f32_to_u64(float x) { return h_saturate<u64>(x); }

static __device__ __forceinline__ i32 h_f64_to_i32(double x) { return h_saturate<i32>(x); }

static __device__ __forceinline__ u32 h_f64_to_u32(double x) { return h_saturate<u32>(x); }

static __device__ __forceinline__ i64 h_f64_to_i64(double x) { return h_saturate<i64>(x); }

static __device__ __forceinline__ u64 h_f64_to_u64(double x) { return h_saturate<u64>(x); }
