// What joins a codelet file to the simulator. It is included after the user's source, never by it.
#pragma once

#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <exception>
#include <memory>
#include <type_traits>
#include <ucontext.h>

// Instrumentation is for the user's code only.
#ifdef __clang__
#define IPUPY_PLAIN __attribute__((no_sanitize("coverage"), no_sanitize("thread")))
#else
#define IPUPY_PLAIN __attribute__((no_sanitize_coverage, no_sanitize_thread))
#endif
#define IPUPY_EXPORT extern "C" __attribute__((visibility("default"), used))

// Without strict aliasing, any store might change a field's pointer, and a loop would reload it on every turn.
// Only `compute` reaches the object, and saying so works once all of that is in one function.
#ifdef IPUPY_QUICK
#define IPUPY_BODY(name) __attribute__((flatten)) bool name(void *__restrict vertex, unsigned worker)
#else
#define IPUPY_BODY(name) bool name(void *vertex, unsigned worker)
#endif

// Counted code adds to this. Its section keeps it apart from the tiles' statics.
extern "C" {
__attribute__((section("ipupy_counter"), used)) unsigned long long ipupy_turns = 0;
}

namespace ipupy {

// The twin of `Context` in codelets/entry.rs.
struct Context {
    unsigned tile;
    unsigned workers;
    unsigned long long random;
    unsigned long long turns;
    const void *culprit;
    char message[256];
};

// The twin of `Member` in codelets/classes.rs.
struct Member {
    unsigned offset, role, shape, alignment, kind, size;
};

using Body = bool (*)(void *vertex, unsigned worker);

struct Worker {
    ucontext_t context;
    unsigned long long turns;
    bool done;
};

struct Running {
    Context *context;
    Body body;
    void *vertex;
    unsigned worker;
    bool failed;
    Worker *workers;  // Only while they run in lock step.
    ucontext_t scheduler;
    sigjmp_buf escape;
};

static thread_local Running *running;

IPUPY_PLAIN unsigned tile_id() { return running ? running->context->tile : 0; }
IPUPY_PLAIN unsigned worker_id() { return running ? running->worker : 0; }

// SplitMix64.
IPUPY_PLAIN unsigned long long random_bits() {
    unsigned long long x = running ? running->context->random += 0x9E3779B97F4A7C15ull : 0;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ull;
    x = (x ^ x >> 27) * 0x94D049BB133111EBull;
    return x ^ x >> 31;
}

IPUPY_PLAIN static void note(const char *prefix, const char *message) {
    std::snprintf(running->context->message, sizeof running->context->message, "%s%s", prefix, message);
    running->failed = true;
}

IPUPY_PLAIN void fail(const char *message, const void *field) {
    running->context->culprit = field;
    note("", message);
    if (running->workers) setcontext(&running->scheduler);
    siglongjmp(running->escape, 1);
}

IPUPY_PLAIN static void run_worker() {
    try {
        if (!running->body(running->vertex, running->worker)) note("", "compute returned false");
    } catch (const std::exception &error) {
        note("it threw an exception: ", error.what());
    } catch (...) {
        note("", "it threw an exception");
    }
    if (running->workers) running->workers[running->worker].done = true;
}

// Workers that wait on each other rely on the chip's strict turns, so they swap at every basic block.
IPUPY_PLAIN static void run_in_lock_step(Running &run) {
    constexpr std::size_t stack_bytes = 256 << 10;
    const unsigned count = run.context->workers;
    Worker *workers = new Worker[count]();
    char *stacks = new char[count * stack_bytes];
    for (unsigned i = 0; i < count; ++i) {
        getcontext(&workers[i].context);
        workers[i].context.uc_stack = {stacks + i * stack_bytes, 0, stack_bytes};
        workers[i].context.uc_link = &run.scheduler;
        makecontext(&workers[i].context, run_worker, 0);
    }
    run.workers = workers;
    for (unsigned left = count; left > 0 && !run.failed; run.worker = (run.worker + 1) % count) {
        Worker &worker = workers[run.worker];
        if (worker.done) continue;
        ipupy_turns = worker.turns;
        swapcontext(&run.scheduler, &worker.context);
        worker.turns = ipupy_turns;
        left -= worker.done;
        if (worker.turns > run.context->turns) run.context->turns = worker.turns;
    }
    run.workers = nullptr;
    delete[] stacks;
    delete[] workers;
}

// While it lives, a crash on this thread fails the vertex. The simulator runs one guarded vertex at a time.
struct CrashGuard {
    static constexpr int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    struct sigaction earlier[6];
    stack_t earlier_stack;
    char stack[64 << 10];

    IPUPY_PLAIN static void handle(int number) {
        if (!running) {
            std::signal(number, SIG_DFL);
            std::raise(number);
            return;
        }
        note("it crashed: ", strsignal(number));
        siglongjmp(running->escape, 1);
    }

    IPUPY_PLAIN CrashGuard() {
        const stack_t ours = {stack, 0, sizeof stack};
        sigaltstack(&ours, &earlier_stack);
        struct sigaction action = {};
        action.sa_handler = handle;
        action.sa_flags = SA_ONSTACK | SA_NODEFER;
        for (int i = 0; i < 6; ++i) sigaction(signals[i], &action, &earlier[i]);
    }

    IPUPY_PLAIN ~CrashGuard() {
        for (int i = 0; i < 6; ++i) sigaction(signals[i], &earlier[i], nullptr);
        sigaltstack(&earlier_stack, nullptr);
    }
};

IPUPY_PLAIN static bool run_workers(Body body, void *vertex, Context *context, bool lock_step) {
    Running run;
    run.context = context, run.body = body, run.vertex = vertex;
    run.worker = 0, run.failed = false, run.workers = nullptr;
    running = &run;
    if (sigsetjmp(run.escape, 0) != 0) {
        running = nullptr;
        return false;
    }
    if (lock_step) run_in_lock_step(run);
    for (; !lock_step && run.worker < context->workers && !run.failed; ++run.worker) {
#ifdef IPUPY_COUNTED
        ipupy_turns = 0;
        run_worker();
        if (ipupy_turns > context->turns) context->turns = ipupy_turns;
#else
        run_worker();
#endif
    }
    running = nullptr;
    return !run.failed;
}

// `compute` takes a worker's number or nothing, and returns a bool or nothing.
template <class Compute> IPUPY_PLAIN __attribute__((always_inline)) inline bool succeeds(Compute compute) {
    if constexpr (std::is_void_v<decltype(compute())>) {
        compute();
        return true;
    } else {
        return compute();
    }
}

// 'b' for bool, 'f' for a float, 'i' or 'u' for an integer, and 0 for what the device has no type for.
template <class Given> constexpr unsigned kind_of() {
    using T = std::remove_cv_t<Given>;
    if constexpr (std::is_enum_v<T>) return kind_of<std::underlying_type_t<T>>();
    else if constexpr (std::is_same_v<T, bool>) return 'b';
    else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, Half>) return 'f';
    else if constexpr (std::is_integral_v<T>) return std::is_signed_v<T> ? 'i' : 'u';
    else return 0;
}

template <class Given> constexpr Member member(unsigned offset) {
    using T = std::remove_cv_t<Given>;
    using Traits = FieldTraits<T>;
    if constexpr (Traits::is_wrapper) {
        using Element = typename Traits::Element;
        return {offset, Traits::role, Traits::shape, Traits::alignment, kind_of<Element>(), sizeof(Element)};
    } else {
        return {offset, 3, 0, 1, kind_of<T>(), sizeof(T)};
    }
}

}  // namespace ipupy

IPUPY_EXPORT IPUPY_PLAIN bool ipupy_run(ipupy::Body body, void *vertex, ipupy::Context *context, bool lock_step, bool guarded) {
    if (!guarded) return ipupy::run_workers(body, vertex, context, lock_step);
    ipupy::CrashGuard *guard = new ipupy::CrashGuard;
    const bool succeeded = ipupy::run_workers(body, vertex, context, lock_step);
    delete guard;
    std::fflush(stdout);
    return succeeded;
}

extern "C" IPUPY_PLAIN __attribute__((visibility("hidden"))) void __sanitizer_cov_trace_pc() {
    ipupy::Running *run = ipupy::running;
    if (run && run->workers) swapcontext(&run->workers[run->worker].context, &run->scheduler);
}

// The linker sends the codelets' failed assertions here.
extern "C" IPUPY_PLAIN void __wrap___assert_fail(const char *condition, const char *file, unsigned line, const char *) {
    char message[256];
    std::snprintf(message, sizeof message, "assertion `%s` failed at %s:%u", condition, file, line);
    ipupy::fail(message);
}
