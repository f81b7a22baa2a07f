// Mutations that keep a protobuf message well-formed, so that inputs get past the parser.

#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <random>

namespace opgrad::fuzz {

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int Below(size_t count) { return static_cast<int>(engine_() % count); }
  bool OneIn(int count) { return Below(count) == 0; }

  template <typename List>
  const auto& Pick(const List& list) {
    return list[Below(std::size(list))];
  }

  // Mostly small; else at the edge of a vector, a tile or a type. Sizes between those make runs
  // that are slow without being wrong.
  int64_t Integer();
  double Real();

 private:
  std::mt19937 engine_;
};

// Changes, adds, removes or repeats one value anywhere in the message. Text is replaced by other
// text of the message, so names still refer to something.
void MutateOneValue(google::protobuf::Message& message, Dice& dice);

// Gives one number of the fields called `field` a new value wherever it stands in them, so that
// sizes which must agree still do.
void MutateEveryEqual(google::protobuf::Message& message, std::string_view field, Dice& dice);

}  // namespace opgrad::fuzz
