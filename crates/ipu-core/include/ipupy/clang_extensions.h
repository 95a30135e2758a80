// Lets GCC read the extensions of clang that codelets use most, in C and C++. Part of both preludes.
#pragma once

#ifndef __clang__
#define __builtin_assume(...) ((void)0)

// g++ would ignore the attribute and leave a scalar, so make its use an error.
#define ext_vector_type(n) vector_size(ext_vector_type_needs_clang)

// g++ rejects target("worker") and target("supervisor"). They are filtered out of attribute
// lists, since a macro named `target` would also capture functions and member initialisers.
#define __attribute__(list) __attribute__(IPUPY_ATTRS list)
#define IPUPY_ATTRS(...) IPUPY_ATTRS_PADDED(__VA_ARGS__, , , , )
#define IPUPY_ATTRS_PADDED(a, b, c, d, ...)                                                                  \
  (IPUPY_ATTR(a), IPUPY_ATTR(b), IPUPY_ATTR(c), IPUPY_ATTR(d), __VA_ARGS__)
#define IPUPY_ATTR(a) IPUPY_SECOND(IPUPY_DROP_##a, a, )
#define IPUPY_DROP_target(...) ~,
#define IPUPY_SECOND(...) IPUPY_SECOND_OF(__VA_ARGS__)
#define IPUPY_SECOND_OF(first, second, ...) second
#endif
