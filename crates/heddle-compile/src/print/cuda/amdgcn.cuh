// AMD's intrinsics, as Clang's builtins. See dialect.rs for how they are chosen.

// The compiler may run lanes together that come from different rounds or arms, hence the mask.
static __device__ __forceinline__ u64 h_ballot(u64 lanes, bool vote) {
  return __builtin_amdgcn_ballot_w64(vote) & lanes;
}

static __device__ __forceinline__ u32 h_shuffle(u64, u32 value, u32 lane) {
  return __builtin_amdgcn_ds_bpermute(lane % __builtin_amdgcn_wavefrontsize() * 4, value);
}
static __device__ __forceinline__ u64 h_shuffle(u64 lanes, u64 value, u32 lane) {
  return h_shuffle(lanes, (u32)value, lane) | (u64)h_shuffle(lanes, (u32)(value >> 32), lane) << 32;
}

// It takes no instruction. The compiler may not copy it, so the paths that lead here stay joined,
// and the wave runs them all before it goes on.
static __device__ __forceinline__ void h_meet() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

static __device__ __forceinline__ void h_effect() { asm volatile(""); }

// A constant that the optimiser neither looks into nor moves.
template <u32 N> static __device__ __forceinline__ u32 h_opaque() {
  u32 r = N; asm volatile("" : "+v"(r)); return r;
}

// These approximate.
static __device__ __forceinline__ float h_fast_exp2(float x) { return __builtin_amdgcn_exp2f(x); }

static __device__ __forceinline__ float h_fast_log2(float x) { return __builtin_amdgcn_logf(x); }

static __device__ __forceinline__ float h_fast_sin(float x) { return __sinf(x); }

static __device__ __forceinline__ float h_fast_cos(float x) { return __cosf(x); }

static __device__ __forceinline__ float h_fast_recip(float x) { return __builtin_amdgcn_rcpf(x); }

static __device__ __forceinline__ float h_fast_sqrt(float x) { return __builtin_amdgcn_sqrtf(x); }

static __device__ __forceinline__ float h_fast_rsqrt(float x) { return __builtin_amdgcn_rsqf(x); }

// There is no instruction for it.
static __device__ __forceinline__ float h_fast_tanh(float x) { return tanhf(x); }

template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
