#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace opgrad {

// The shortest text that reads back as the same value.
std::string ToString(double value);
std::string ToString(float value);
std::string ToString(const std::vector<int64_t>& values);

// One argument of StrCat: text, a number, or anything with a ToString.
class TextPiece {
 public:
  TextPiece(const char* text) : text_(text) {}
  TextPiece(std::string_view text) : text_(text) {}
  TextPiece(std::string text) : text_(std::move(text)) {}
  template <std::integral T>
  TextPiece(T value) : text_(std::to_string(value)) {}
  template <typename T>
    requires(!std::integral<T> && requires(const T& value) { ToString(value); })
  TextPiece(const T& value) : text_(ToString(value)) {}

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::string JoinPieces(std::initializer_list<TextPiece> pieces);

template <typename... Pieces>
std::string StrCat(const Pieces&... pieces) {
  return JoinPieces({TextPiece(pieces)...});
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator = ", ");

// `text` in double quotes, with quotes and control characters escaped.
std::string Quoted(std::string_view text);

// The sentence that follows "there is no such name": the nearest of `known` if one is close, else
// all of them if they are few. Starts with a space unless it is empty.
std::string Suggest(std::string_view name, const std::vector<std::string>& known);

}  // namespace opgrad
