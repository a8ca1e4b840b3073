// The exported verbs. Each has a symbol version, or it would also catch callers of libibverbs' old ABI.
#include "shim/objects/lifecycle.hpp"

namespace rdmasan::shim {

#define RDMASAN_NOT_EXPORTED(...)
#define RDMASAN_EXPORT(name, version, ...)                                                                 \
  extern "C" [[gnu::visibility("default")]] Word rdmasan_##name(Word a, Word b, Word c, Word d, Word e,    \
                                                                Word f, SeventhArgument<Api::name##_> g) { \
    return intercept(Api::name##_, {a, b, c, d, e, f}, __builtin_return_address(0), Word(g));              \
  }                                                                                                        \
  asm(".symver rdmasan_" #name ", " #name "@@@" version);
RDMASAN_API(RDMASAN_EXPORT, RDMASAN_NOT_EXPORTED)

}  // namespace rdmasan::shim
