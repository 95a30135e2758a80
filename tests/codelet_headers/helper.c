// The headers and the builtins on words serve C as well.
#include <ipudef.h>
#include <poplar/StackSizeDefs.hpp>
#include <poplar/TileConstants.hpp>
#include <print.h>

_Static_assert(_Alignof(float4) == 8 && sizeof(half4) == 8, "the vector types are laid out as on the chip");

unsigned tile_in_second_byte(void) {
  const uint2 words = {NUM_WORKERS, __builtin_ipu_get_tile_id()};
  return __builtin_ipu_shuf8x8lo(words[0], words[1]);
}
