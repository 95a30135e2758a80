// Which chip a codelet is compiled for. The loader defines these from the target.
#pragma once

#ifndef IPUPY_WORKERS
#define IPUPY_WORKERS 6
#endif
#ifndef IPUPY_ARCH_VERSION
#define IPUPY_ARCH_VERSION 2
#endif

// The widths are those that Graphcore's compiler gives to __IPU_REPEAT_COUNT_SIZE__.
#if IPUPY_ARCH_VERSION == 1
#define IPUPY_REPEAT_COUNT_BITS 12
#else
#define IPUPY_REPEAT_COUNT_BITS 16
#endif

// Codelets take these to mean that assembly will work, so they come only with __IPU__.
#ifdef __IPU__
#ifndef __IPU_ARCH_VERSION__
#define __IPU_ARCH_VERSION__ IPUPY_ARCH_VERSION
#endif
#define __IPU_REPEAT_COUNT_SIZE__ IPUPY_REPEAT_COUNT_BITS
#endif
