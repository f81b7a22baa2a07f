#pragma once

#include <map>
#include <string>
#include <string_view>

#include "opgrad/framework/io/stored_array.h"
#include "opgrad/framework/io/tensor_file.h"

namespace opgrad {

// The JSON of a safetensors file.
struct SafetensorsHeader {
  struct Entry {
    StoredArray array;           // Without its offset.
    int64_t begin = 0, end = 0;  // In bytes, from the end of the header.
  };

  std::map<std::string, Entry> entries;
  Metadata metadata;
};

// Checks the form alone, and not the offsets.
SafetensorsHeader ParseSafetensorsHeader(std::string_view json);

std::string ToJson(const SafetensorsHeader& header);

}  // namespace opgrad
