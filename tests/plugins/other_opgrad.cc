// Stands for the library of another version. Loading a real one ends the process too, when protobuf
// meets framework.proto for the second time.

#include <cstdlib>

[[gnu::constructor]] static void EndTheProcess() { std::abort(); }
