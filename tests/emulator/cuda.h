// Just enough of CUDA to run our kernels on a CPU.
//
// Blocks run one after another. Each thread is a fiber that runs until it must wait for others, so a
// thread gets as far ahead as the barriers allow, and a missing barrier shows as a wrong result.
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size)
#define ASAN_UNPOISON_MEMORY_REGION(start, size)
#endif

#define __global__
#define __device__
#define __shared__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __syncthreads() emulator::wait(emulator::BLOCK, __LINE__)

struct dim3 { unsigned x, y, z; };
static dim3 threadIdx, blockIdx, blockDim, gridDim;
__align__(16) unsigned char shared_memory[256 * 1024];

namespace emulator {

enum State { READY, WARP, BLOCK, DONE };
enum Order { FORWARD, BACKWARD, SHUFFLED };
constexpr int MOST_THREADS = 1024, STACK_BYTES = 32 * 1024;

struct Thread { ucontext_t context; State state; int line; double offered[2]; unsigned shuffles; };
static Thread threads[MOST_THREADS];
static ucontext_t scheduler;
static void (*body)();

static void wait(State state, int line)
{
    Thread &self = threads[threadIdx.x];
    self.state = state, self.line = line;
    swapcontext(&self.context, &scheduler);
}

// A fiber serves the same thread of every block.
static void fiber() { for (;;) body(), wait(DONE, 0); }

// Wake the threads from `first` up to `end` if all wait in this state, at the same place.
static bool release(unsigned first, unsigned end, State state)
{
    for (unsigned t = first; t < end; t++)
        if (threads[t].state != state || threads[t].line != threads[first].line) return false;
    for (unsigned t = first; t < end; t++) threads[t].state = READY;
    return true;
}

static void arrange(unsigned *sequence, unsigned count, int order)
{
    static uint32_t random = 1;
    for (unsigned i = 0; i < count; i++) sequence[i] = order == BACKWARD ? count - 1 - i : i;
    for (unsigned i = count - 1; order == SHUFFLED && i; i--) {
        unsigned j = ((random = random * 1664525 + 1013904223) >> 8) % (i + 1), held = sequence[i];
        sequence[i] = sequence[j], sequence[j] = held;
    }
}

// Returns false if the threads wait for each other in vain.
static bool run_block(int order)
{
    for (unsigned sequence[MOST_THREADS];;) {
        arrange(sequence, blockDim.x, order);
        for (unsigned i = 0; i < blockDim.x; i++)
            if (threads[threadIdx.x = sequence[i]].state == READY) swapcontext(&scheduler, &threads[threadIdx.x].context);
        if (release(0, blockDim.x, DONE)) return true;
        bool woken = release(0, blockDim.x, BLOCK);
        for (unsigned first = 0; first + 32 <= blockDim.x; first += 32) woken |= release(first, first + 32, WARP);
        if (!woken) return false;
    }
}

// `shape` is the grid's three sizes, the block's size, the shared bytes, and the order.
static int run_grid(const int64_t *shape)
{
    static char *stacks = (char *)malloc(MOST_THREADS * STACK_BYTES);
    gridDim = {unsigned(shape[0]), unsigned(shape[1]), unsigned(shape[2])}, blockDim = {unsigned(shape[3]), 1, 1};
    for (unsigned t = 0; t < blockDim.x; t++) {
        getcontext(&threads[t].context);
        threads[t].context.uc_stack = {stacks + t * STACK_BYTES, 0, STACK_BYTES};
        makecontext(&threads[t].context, fiber, 0);
        threads[t].context.uc_stack = {};  // Or AddressSanitizer clears the stack's shadow at every switch.
        threads[t].state = READY, threads[t].shuffles = 0;
    }
    ASAN_UNPOISON_MEMORY_REGION(stacks, blockDim.x * STACK_BYTES);
    ASAN_UNPOISON_MEMORY_REGION(shared_memory, sizeof shared_memory);
    ASAN_POISON_MEMORY_REGION(shared_memory + shape[4], sizeof shared_memory - shape[4]);
    for (int64_t blocks = shape[0] * shape[1] * shape[2], i = 0; i < blocks; i++) {
        int64_t block = shape[5] == FORWARD ? i : blocks - 1 - i;
        blockIdx = {unsigned(block % shape[0]), unsigned(block / shape[0] % shape[1]), unsigned(block / shape[0] / shape[1])};
        memset(shared_memory, 0xff, shape[4]);  // NaN, until a thread writes there.
        if (!run_block(shape[5])) return 1;
    }
    return 0;
}

// Every parameter of our kernels takes eight bytes.
template <class Type> Type as(const int64_t *bytes)
{
    Type value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

template <class Kernel> struct Caller;
template <class... Parameters> struct Caller<void (*)(Parameters...)> {
    static_assert(((sizeof(Parameters) == 8) && ...));
    static constexpr int count = sizeof...(Parameters);
    struct Pack { Pack(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); } };
    // Braces evaluate from left to right.
    static void call(void (*kernel)(Parameters...), const int64_t *next) { Pack{kernel, as<Parameters>(next++)...}; }
};

template <auto kernel> int launch(const int64_t *shape, const int64_t *arguments, int64_t count)
{
    static const int64_t *given;
    given = arguments;
    body = [] { Caller<decltype(kernel)>::call(kernel, given); };
    return count == Caller<decltype(kernel)>::count ? run_grid(shape) : 2;
}

}  // namespace emulator

template <class Real> static Real atomicAdd(Real *address, Real value)
{
    Real before = *address;
    return *address += value, before;
}

static void sincospif(float x, float *sine, float *cosine) { *sine = sin(M_PI * x), *cosine = cos(M_PI * x); }

// Two slots, because a thread may offer its next value before its neighbour has taken this one.
static double __shfl_down_sync(unsigned, double value, unsigned distance)
{
    unsigned self = threadIdx.x, slot = emulator::threads[self].shuffles++ % 2;
    emulator::threads[self].offered[slot] = value;
    emulator::wait(emulator::WARP, 0);
    return self % 32 + distance < 32 ? emulator::threads[self + distance].offered[slot] : value;
}

#define EXPORT(kernel)                                                                             \
    extern "C" int launch_##kernel(const int64_t *shape, const int64_t *arguments, int64_t count) \
    {                                                                                              \
        return emulator::launch<kernel>(shape, arguments, count);                                  \
    }                                                                                              \
    extern "C" int parameters_of_##kernel() { return emulator::Caller<decltype(&kernel)>::count; }
