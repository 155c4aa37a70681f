// What NVRTC and hiprtc build in, written for the host. It includes no header, so that it compiles quickly.
// `__global__`, `__shared__`, `__align__` and `__launch_bounds__` are left for rewrite.rs to find.

#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __cluster_dims__(...)
#define __builtin_assume(condition) ((void)0)

typedef decltype(sizeof 0) size_t;
typedef decltype((char*)0 - (char*)0) ptrdiff_t;
inline void* operator new(size_t, void* place) { return place; }
extern "C" int printf(const char*, ...);
extern "C" void* memcpy(void*, const void*, size_t);
extern "C" void* memset(void*, int, size_t);

// Vectors.

#define STANDIN_VECTORS(T, name)                                                      \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                  \
  struct name##3 { T x, y, z; };                                                      \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };       \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                          \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                  \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
STANDIN_VECTORS(signed char, char)
STANDIN_VECTORS(unsigned char, uchar)
STANDIN_VECTORS(short, short)
STANDIN_VECTORS(unsigned short, ushort)
STANDIN_VECTORS(int, int)
STANDIN_VECTORS(unsigned, uint)
STANDIN_VECTORS(long long, longlong)
STANDIN_VECTORS(unsigned long long, ulonglong)
STANDIN_VECTORS(float, float)
STANDIN_VECTORS(double, double)

// The link to the scheduler in fibers.rs, which explains these types.

namespace standin {
typedef unsigned long long u64;
enum Reason : unsigned { Barrier, Gather, Converge, Pause, Trap };
struct Host {
  uint3 thread, block, block_dim, grid_dim;
  unsigned lane, lanes;
  u64 members, values[64];
  void (*wait)(Reason, u64 key, u64 value);
};
}
extern "C" {
standin::Host* standin_host;
alignas(1024) unsigned char standin_shared[STANDIN_SHARED_LIMIT];
}

#define threadIdx (standin_host->thread)
#define blockIdx (standin_host->block)
#define blockDim (standin_host->block_dim)
#define gridDim (standin_host->grid_dim)
#ifdef STANDIN_HIP
#define warpSize int(standin_host->lanes)
#else
constexpr int warpSize = 32;
#endif

namespace standin {
inline Host& wait(Reason reason, u64 key, u64 value) {
  standin_host->wait(reason, key, value);
  return *standin_host;
}

[[noreturn]] inline void trap(unsigned status, const char* message) {
  for (;;) wait(Trap, status, (u64)message);
}

// Call this in anything that a thread may spin on: now and then it lets the others run.
inline void pause() {
  static unsigned calls;
  if (++calls % 61 == 0) wait(Pause, 0, 0);
}

template <class To, class From> To bits(From from) {
  To to{};
  __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

template <class T> struct Same { typedef T type; };
template <class T> using Like = typename Same<T>::type;

// A kernel as module.rs sees it. The parameters' sizes come from the function's type.
struct Kernel {
  void (*run)(const void* const*);
  unsigned max_threads, count;
  const size_t* sizes;
};
template <class T> struct Argument {
  alignas(T) unsigned char bytes[sizeof(T)];
  Argument(const void* from) { __builtin_memcpy(bytes, from, sizeof(T)); }
  T& get() { return *(T*)bytes; }
};
template <auto kernel> struct Describe;
template <class... T, void (*kernel)(T...)> struct Describe<kernel> {
  static constexpr size_t sizes[] = {sizeof(T)..., 0};
  // Braces, so that the arguments are taken in order.
  struct Call { Call(Argument<T>... arguments, int) { kernel(arguments.get()...); } };
  static void run(const void* const* next) { Call{Argument<T>(*next++)..., 0}; }
  static constexpr Kernel with(unsigned max_threads) { return {run, max_threads, sizeof...(T), sizes}; }
};
}

// Failures. The compiler calls the last function for a null or misaligned access.

[[noreturn]] inline void __trap() { standin::trap(719, "trapped"); }
#define assert(condition) ((condition) ? (void)0 : standin::trap(710, "failed assert(" #condition ")"))
extern "C" __attribute__((visibility("hidden"))) void __ubsan_handle_type_mismatch_v1(void*, void* address) {
  address ? standin::trap(716, "made a misaligned access") : standin::trap(700, "used a null pointer");
}

// Barriers and fences.

inline void __syncthreads() { standin::wait(standin::Barrier, 0, 0); }
inline int __syncthreads_count(int vote) { return standin::wait(standin::Barrier, 0, vote != 0).values[0]; }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { standin::wait(standin::Gather, mask, 0); }
inline void __threadfence() { standin::pause(); }
inline void __threadfence_block() { standin::pause(); }
inline void __threadfence_system() { standin::pause(); }
inline void __nanosleep(unsigned) { standin::wait(standin::Pause, 0, 0); }

// Warps.

#define __activemask() unsigned(standin::wait(standin::Converge, __COUNTER__, 0).members)

namespace standin {
template <class T> T shuffle(u64 mask, T value, unsigned from) {
  return bits<T>(wait(Gather, mask, bits<u64>(value)).values[from]);
}
// The lanes of `mask` that bring `wanted`.
inline u64 matching(u64 mask, u64 value, u64 wanted) {
  Host& host = wait(Gather, mask, value);
  u64 lanes = 0;
  for (int lane = 0; lane < warpSize; lane++) lanes |= u64(host.values[lane] == wanted) << lane;
  return lanes & host.members;
}
template <class T, class F> T reduce(unsigned mask, T value, F combine) {
  Host& host = wait(Gather, mask, bits<u64>(value));
  for (unsigned lane = 0; lane < 32; lane++)
    if (host.members >> lane & 1 && lane != host.lane) value = combine(value, bits<T>(host.values[lane]));
  return value;
}
}

template <class T> T __shfl_sync(unsigned mask, T value, int from, int width = 32) {
  return standin::shuffle(mask, value, (standin_host->lane & -width) | (from & (width - 1)));
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned by, int width = 32) {
  unsigned lane = standin_host->lane;
  return standin::shuffle(mask, value, lane % width >= by % 32 ? lane - by % 32 : lane);
}
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned by, int width = 32) {
  unsigned lane = standin_host->lane;
  return standin::shuffle(mask, value, lane % width + by % 32 < unsigned(width) ? lane + by % 32 : lane);
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32) {
  unsigned lane = standin_host->lane, from = lane ^ (flip & 31);
  return standin::shuffle(mask, value, from <= (lane | (width - 1)) ? from : lane);
}
inline unsigned __ballot_sync(unsigned mask, int vote) { return standin::matching(mask, vote != 0, 1); }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
template <class T> unsigned __match_any_sync(unsigned mask, T value) {
  standin::u64 mine = standin::bits<standin::u64>(value);
  return standin::matching(mask, mine, mine);
}
#define STANDIN_REDUCE(name, result)                                              \
  template <class T> T __reduce_##name##_sync(unsigned mask, T value) {           \
    return standin::reduce(mask, value, [](T a, T b) { return T(result); });      \
  }
STANDIN_REDUCE(add, unsigned(a) + unsigned(b))
STANDIN_REDUCE(min, a < b ? a : b)
STANDIN_REDUCE(max, a > b ? a : b)
STANDIN_REDUCE(and, a & b)
STANDIN_REDUCE(or, a | b)
STANDIN_REDUCE(xor, a ^ b)

// Atomics. Only one thread runs at a time.

#define STANDIN_ATOMIC_AS(name, result, ...)                                                \
  template <class T> T name(T* place, ##__VA_ARGS__, standin::Like<T> value) {              \
    standin::pause();                                                                       \
    T old = *place;                                                                         \
    *place = (result);                                                                      \
    return old;                                                                             \
  }
#define STANDIN_ATOMIC(name, result, ...)                 \
  STANDIN_ATOMIC_AS(name, result, ##__VA_ARGS__)          \
  STANDIN_ATOMIC_AS(name##_block, result, ##__VA_ARGS__)  \
  STANDIN_ATOMIC_AS(name##_system, result, ##__VA_ARGS__)
STANDIN_ATOMIC(atomicAdd, old + value)
STANDIN_ATOMIC(atomicSub, old - value)
STANDIN_ATOMIC(atomicExch, value)
STANDIN_ATOMIC(atomicMin, value < old ? value : old)
STANDIN_ATOMIC(atomicMax, value > old ? value : old)
STANDIN_ATOMIC(atomicAnd, old & value)
STANDIN_ATOMIC(atomicOr, old | value)
STANDIN_ATOMIC(atomicXor, old ^ value)
STANDIN_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
STANDIN_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
STANDIN_ATOMIC(atomicCAS, old == expected ? value : old, standin::Like<T> expected)
template <class T> T __ldg(const T* place) { return *place; }

// Integers.

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; bit++) reversed |= (x >> bit & 1) << (63 - bit);
  return reversed;
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (standin::u64)a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline standin::u64 __umul64hi(standin::u64 a, standin::u64 b) { return (unsigned __int128)a * b >> 64; }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
  return ((standin::u64)high << 32 | low) << (by & 31) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
  return ((standin::u64)high << 32 | low) >> (by & 31);
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choice) {
  standin::u64 bytes = (standin::u64)high << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= (bytes >> 8 * (choice >> 4 * i & 7) & 255) << 8 * i;
  return result;
}
template <class A, class B> auto min(A a, B b) -> decltype(a + b) { return b < a || a != a ? b : a; }
template <class A, class B> auto max(A a, B b) -> decltype(a + b) { return b > a || a != a ? b : a; }
template <class T> T abs(T x) { return x < 0 ? -x : x; }
inline long long llabs(long long x) { return abs(x); }

// Floats.

#define STANDIN_LIBM_1(name) extern "C" double name(double); extern "C" float name##f(float); \
  inline float name(float x) { return name##f(x); }
#define STANDIN_LIBM_2(name) extern "C" double name(double, double); extern "C" float name##f(float, float); \
  inline float name(float x, float y) { return name##f(x, y); }
STANDIN_LIBM_1(sqrt) STANDIN_LIBM_1(fabs) STANDIN_LIBM_1(erf) STANDIN_LIBM_1(erfc)
STANDIN_LIBM_1(exp) STANDIN_LIBM_1(exp2) STANDIN_LIBM_1(exp10) STANDIN_LIBM_1(expm1)
STANDIN_LIBM_1(log) STANDIN_LIBM_1(log2) STANDIN_LIBM_1(log10) STANDIN_LIBM_1(log1p)
STANDIN_LIBM_1(sin) STANDIN_LIBM_1(cos) STANDIN_LIBM_1(tan)
STANDIN_LIBM_1(asin) STANDIN_LIBM_1(acos) STANDIN_LIBM_1(atan)
STANDIN_LIBM_1(sinh) STANDIN_LIBM_1(cosh) STANDIN_LIBM_1(tanh)
STANDIN_LIBM_1(asinh) STANDIN_LIBM_1(acosh) STANDIN_LIBM_1(atanh)
STANDIN_LIBM_1(floor) STANDIN_LIBM_1(ceil) STANDIN_LIBM_1(trunc) STANDIN_LIBM_1(round)
STANDIN_LIBM_1(rint) STANDIN_LIBM_1(nearbyint) STANDIN_LIBM_1(tgamma) STANDIN_LIBM_1(lgamma)
STANDIN_LIBM_2(pow) STANDIN_LIBM_2(atan2) STANDIN_LIBM_2(hypot) STANDIN_LIBM_2(fmod)
STANDIN_LIBM_2(copysign) STANDIN_LIBM_2(remainder)
extern "C" double fma(double, double, double);
extern "C" float fmaf(float, float, float);
inline float fma(float a, float b, float c) { return fmaf(a, b, c); }
// The C library's `fmin` and `fmax` heed a signalling NaN. PTX's `min` and `max` ignore any one NaN.
#define STANDIN_EXTREME(name, op) \
  inline float name##f(float a, float b) { return a op b || b != b ? a : b; } \
  inline float name(float a, float b) { return name##f(a, b); } \
  inline double name(double a, double b) { return a op b || b != b ? a : b; }
STANDIN_EXTREME(fmin, <) STANDIN_EXTREME(fmax, >)
// The C library's `cbrt` is less accurate than CUDA's.
extern "C" long double cbrtl(long double);
inline double cbrt(double x) { return cbrtl(x); }
inline float cbrtf(float x) { return cbrtl(x); }
inline float cbrt(float x) { return cbrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return rsqrt(x); }
template <class T> bool isnan(T x) { return x != x; }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> bool signbit(T x) { return __builtin_signbit(x); }

#define STANDIN_ROUNDED(T, letter)                                  \
  inline T __##letter##add_rn(T a, T b) { return a + b; }           \
  inline T __##letter##sub_rn(T a, T b) { return a - b; }           \
  inline T __##letter##mul_rn(T a, T b) { return a * b; }           \
  inline T __##letter##div_rn(T a, T b) { return a / b; }           \
  inline T __##letter##rcp_rn(T a) { return 1 / a; }                \
  inline T __##letter##sqrt_rn(T a) { return sqrt(a); }
STANDIN_ROUNDED(float, f)
STANDIN_ROUNDED(double, d)
#define __fmaf_rn fmaf
#define __fma_rn fma
#define __fdividef __fdiv_rn
#define __frsqrt_rn rsqrtf
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __powf powf
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

inline int __float_as_int(float x) { return standin::bits<int>(x); }
inline unsigned __float_as_uint(float x) { return standin::bits<unsigned>(x); }
inline float __int_as_float(int x) { return standin::bits<float>(x); }
inline float __uint_as_float(unsigned x) { return standin::bits<float>(x); }
inline long long __double_as_longlong(double x) { return standin::bits<long long>(x); }
inline double __longlong_as_double(long long x) { return standin::bits<double>(x); }

// These saturate. As on the device, NaN gives 0 only from `float` to 32 bits, and else the top bit.
namespace standin {
template <class To, class From> To convert(From x) {
  To top = To(1ull << (8 * sizeof(To) - 1)), least = To(-1) < 0 ? top : 0, most = ~least;
  if (x != x) return sizeof(From) == 4 && sizeof(To) == 4 ? 0 : top;
  return x <= From(least) ? least : x >= From(most) ? most : To(x);
}
}
#define STANDIN_CONVERT(From, To, name)                                               \
  inline To __##From##2##name##_rz(From x) { return standin::convert<To>(x); }        \
  inline To __##From##2##name##_rn(From x) { return standin::convert<To>(rint(x)); }  \
  inline From __##name##2##From##_rn(To x) { return From(x); }
#define STANDIN_CONVERTS(From)                                                  \
  STANDIN_CONVERT(From, int, int) STANDIN_CONVERT(From, unsigned, uint)         \
  STANDIN_CONVERT(From, long long, ll) STANDIN_CONVERT(From, standin::u64, ull)
STANDIN_CONVERTS(float)
STANDIN_CONVERTS(double)
