#include "opgrad/operators/train/batches.h"

#include <algorithm>
#include <numeric>

#include "opgrad/framework/core/row_copy.h"
#include "opgrad/framework/core/threads.h"

namespace opgrad {
namespace {

bool HasOpenRows(const Feed& feed) {
  const Shape& shape = feed.var.var.shape();
  return shape.rank() > 0 && shape[0] == kUnknown;
}

// Rows may overlap, as the windows of a text do, and are then not copied apart.
Tensor WithPackedRows(const Tensor& values) {
  return values.shape()[0] > 0 && values.Rows(0, 1).packed() ? values : values.Packed();
}

const std::byte* RowOf(const Tensor& values, int64_t row) {
  return static_cast<const std::byte*>(values.raw_data()) +
         row * values.strides()[0] * SizeOf(values.dtype());
}

}  // namespace

Batches::Batches(const Program& program, const Dataset& data) {
  for (const Feed& feed : data) feeds_.push_back({feed.var.In(program), feed.value});
  std::ranges::sort(feeds_, {}, [](const Feed& feed) { return feed.var.var.id(); });
  const bool fixed_batch = std::ranges::none_of(feeds_, HasOpenRows);
  std::string first;
  for (Feed& feed : feeds_) {
    const Var& var = feed.var.var;
    const std::string name = Quoted(var.name());
    OPGRAD_REQUIRE(feed.value.defined(), "the data for ", name, " holds nothing.");
    const bool batched = HasOpenRows(feed) || (fixed_batch && var.rank() > 0);
    Shape wanted = var.shape();
    if (batched) wanted[0] = kUnknown;
    OPGRAD_REQUIRE(Compatible(feed.value.shape(), wanted), name, " is ", var.type(),
                   ", but its data is ", feed.value.type(), ".");
    try {
      if (feed.value.dtype() != var.dtype()) feed.value = feed.value.Exactly(var.dtype());
    } catch (...) {
      RethrowAt("the data for " + name);
    }
    feed.value = batched ? WithPackedRows(feed.value) : feed.value.Packed();
    columns_.push_back({feed.value, batched});
    if (!batched) continue;
    if (first.empty()) {
      first = name;
      rows_ = feed.value.shape()[0];
    }
    OPGRAD_REQUIRE(feed.value.shape()[0] == rows_, "the data has ", rows_, " rows for ", first,
                   ", but ", feed.value.shape()[0], " for ", name, ".");
  }
  OPGRAD_REQUIRE(rows_ > 0, "the data has no rows.");
}

void Batches::RequireFit(int64_t batch_size, int ranks) const {
  for (size_t i = 0; i < feeds_.size(); ++i) {
    if (!columns_[i].batched || HasOpenRows(feeds_[i])) continue;
    const Var& var = feeds_[i].var.var;
    const int64_t needed = MultiplySizes(var.shape()[0], ranks);
    OPGRAD_REQUIRE(std::min(batch_size, rows_) == needed && rows_ % needed == 0, Quoted(var.name()),
                   " is ", var.type(), ", so every batch needs ", needed, " rows, but ", rows_,
                   " rows in batches of ", batch_size, " do not give that. Declare its first size ",
                   "as -1.");
  }
}

void Batches::Shuffle(RandomKey key) {
  order_.resize(rows_);
  std::iota(order_.begin(), order_.end(), 0);
  // By hand, since std::shuffle differs between libraries, and a run may resume under another.
  for (int64_t i = 1; i < rows_; ++i) std::swap(order_[i], order_[key.Fold(i).low % (i + 1)]);
}

void Batches::Gather(Column& column, int64_t begin, int64_t end) const {
  const Tensor& all = column.all;
  if (!column.buffer.defined() || column.buffer.shape()[0] < end - begin) {
    Shape shape = all.shape();
    shape[0] = end - begin;
    column.buffer = Tensor(all.dtype(), shape);
  }
  const int64_t bytes = all.bytes() / rows_, step = RowOf(all, 1) - RowOf(all, 0);
  if (bytes == 0) return;
  const std::byte* from = RowOf(all, 0);
  auto* to = static_cast<std::byte*>(column.buffer.mutable_raw_data());
  VisitRowCopy(bytes, [&](const auto& copy) {
    ParallelFor(end - begin, 2 * kCheapGrain / bytes, [&](int64_t first, int64_t last) {
      // Each row is a cache miss that the processor cannot foresee.
      constexpr int64_t kAhead = 4;
      for (int64_t i = first; i < last; ++i) {
        if (i + kAhead < last) __builtin_prefetch(from + order_[begin + i + kAhead] * step);
        copy(from + order_[begin + i] * step, to + i * bytes);
      }
    });
  });
}

const std::vector<Feed>& Batches::Take(int64_t begin, int64_t end) {
  for (size_t i = 0; i < feeds_.size(); ++i) {
    Column& column = columns_[i];
    if (!column.batched) continue;
    if (order_.empty()) {
      feeds_[i].value = column.all.Rows(begin, end);
    } else {
      Gather(column, begin, end);
      feeds_[i].value = column.buffer.Rows(0, end - begin);
    }
  }
  return feeds_;
}

std::string Batches::Fingerprint() const {
  std::string text;
  for (const auto& [all, batched, buffer] : columns_) {
    const int64_t pieces = batched ? rows_ : 1, bytes = all.bytes() / pieces;
    size_t hash = 0;
    for (int64_t i = 0; i < pieces; ++i) {
      const void* piece = batched ? RowOf(all, i) : all.raw_data();
      hash = hash * 1000003 +
             std::hash<std::string_view>()({static_cast<const char*>(piece), size_t(bytes)});
    }
    text += StrCat(all.type(), hash);
  }
  return text;
}

}  // namespace opgrad
