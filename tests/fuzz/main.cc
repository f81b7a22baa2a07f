// NAME_fuzz --check_seeds          Requires every seed to be accepted.
// NAME_fuzz --write_seeds=FOLDER   Writes them, for libFuzzer.
// NAME_fuzz FILE...                Uses each file. Under libFuzzer, any of its arguments.

#include <fstream>
#include <iostream>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/limits.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/tests/fuzz/fuzz.h"

namespace opgrad::fuzz {
namespace {

// The library turns any exception into an Error, but these tell the user nothing.
bool IsStandardLibrarys(std::string_view text) {
  for (const char* mark :
       {"vector::", "map::", "basic_string", "std::", "deque::", "bad optional"}) {
    if (text.find(mark) != std::string_view::npos) return true;
  }
  return false;
}

// What a message quotes comes from the input, and with its escapes may spell anything.
std::string WithoutQuotes(std::string_view message) {
  std::string rest;
  bool quoted = false;
  for (size_t at = 0; at < message.size(); ++at) {
    if (message[at] == '"') quoted = !quoted;
    if (!quoted) rest += message[at];
    if (quoted && message[at] == '\\') ++at;
  }
  return rest;
}

void Try(std::string_view bytes) try { Use(bytes); } catch (const Error& error) {
  if (IsStandardLibrarys(WithoutQuotes(error.what())) && !IsStandardLibrarys(bytes))
    Finding(error.what());
}

void Start(std::string_view argument) {
  constexpr std::string_view kWrite = "--write_seeds=";
  SetMemoryLimit(32 << 20);
  if (argument != "--check_seeds" && !argument.starts_with(kWrite)) return;
  int count = 0;
  for (const std::string& seed : Seeds()) {
    if (argument.starts_with(kWrite)) {
      std::ofstream(StrCat(argument.substr(kWrite.size()), "/seed-", count)) << seed;
    } else {
      Use(seed);
    }
    ++count;
  }
  std::cout << count << " seeds\n";
  std::exit(count > 0 ? 0 : 1);
}

}  // namespace
}  // namespace opgrad::fuzz

#ifdef OPGRAD_LIBFUZZER

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  opgrad::fuzz::Start(*argc > 1 ? (*argv)[1] : "");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  opgrad::fuzz::Try({data, size});
  return 0;
}

#else

int main(int argc, char** argv) {
  opgrad::fuzz::Start(argc > 1 ? argv[1] : "");
  for (int i = 1; i < argc; ++i) opgrad::fuzz::Try(opgrad::ReadFile(argv[i]));
}

// Only libFuzzer calls a target's mutator, which calls this.
extern "C" size_t LLVMFuzzerMutate(char*, size_t size, size_t) { return size; }

#endif
