// Attention, a block of queries at a time. A block's scores against all the keys that it can see
// sit in scratch memory, so memory is linear in the length and each softmax sees a whole row. The
// backward kernel computes the weights again in the same way. It thus needs no saved log-sum-exp,
// which an additive mask such as -1e9 would round away.

#include "opgrad/operators/nn/attention_kernels.h"

#include <algorithm>
#include <vector>

#include "opgrad/framework/kernel/matrix_product.h"
#include "opgrad/operators/nn/attention_blocking.h"
#include "opgrad/operators/nn/attention_rows.h"
#include "opgrad/operators/wanted_output.h"

namespace opgrad {
namespace {

using attention::Block;
using attention::HeadMatrices;

// What both kernels do: run over the heads, and compute a block's weights.
template <typename T>
class BlockKernel {
 protected:
  // A product for each block.
  using Products = std::vector<MatrixProduct>;

  // One thread's memory.
  struct Workspace {
    T* scores;  // Room for the number of matrices given to Reserve.
    ThreadMemory product;
  };

  BlockKernel(const KernelContext& k, std::string_view out_slot)
      : p_(k, out_slot),
        query_(k.Input<T>("Query")),
        key_(k.Input<T>("Key")),
        value_(k.Input<T>("Value")),
        mask_(k.Input<bool>("Mask")),
        bias_(k.Input<T>("Bias")),
        scoring_(RowsByKeys(p_.query, p_.key, p_.key_size, p_.scale)) {}

  // scores = alpha rows keys^T, where both have `size` columns.
  Products RowsByKeys(const HeadMatrices& rows, const HeadMatrices& keys, int64_t size,
                      double alpha) {
    return Bind([&](const Block& b) -> ProductSpec {
      return {DTypeOf<T>(),         b.rows, b.keys, size, rows.layout, keys.layout.Transposed(),
              p_.scores.row_stride, false,  alpha};
    });
  }

  // rows = alpha scores keys.
  Products IntoRows(const HeadMatrices& rows, const HeadMatrices& keys, int64_t size,
                    double alpha) {
    return Bind([&](const Block& b) -> ProductSpec {
      return {DTypeOf<T>(),           b.rows, size, b.keys, p_.scores, keys.layout,
              rows.layout.row_stride, false,  alpha};
    });
  }

  // keys += alpha scores^T rows. The last block sees the most keys, so it goes first and
  // overwrites.
  Products IntoKeys(const HeadMatrices& rows, const HeadMatrices& keys, int64_t size,
                    double alpha) {
    return Bind([&](const Block& b) -> ProductSpec {
      return {DTypeOf<T>(),
              b.keys,
              size,
              b.rows,
              p_.scores.Transposed(),
              rows.layout,
              keys.layout.row_stride,
              &b != &p_.blocks.back(),
              alpha};
    });
  }

  int64_t matrix_size() const { return p_.blocks[0].rows * p_.scores.row_stride; }

  // Follows the binding of every product.
  void Reserve(const KernelContext& k, int matrices) {
    k.NoteParts(p_.parts);
    scores_ = k.ThreadScratch<T>(matrices * matrix_size());
    product_scratch_ = k.ThreadScratch<std::byte>(product_bytes_);
  }

  // Calls work(head, block index, workspace), with each head's blocks from last to first.
  template <typename Work>
  void ForEachBlock(const Work& work) const {
    const int64_t heads = p_.heads.count();
    ParallelParts(p_.parts, [&](int part) {
      const Workspace space = {scores_[part], product_scratch_.From(part)};
      const int64_t end = PartBegin(heads, p_.parts, part + 1);
      for (int64_t head = PartBegin(heads, p_.parts, part); head < end; ++head) {
        for (size_t i = p_.blocks.size(); i-- > 0;) work(head, i, space);
      }
    });
  }

  // Calls work(query, offset of its row, keys seen) to finish each row of a block's `matrix`, and
  // zeroes the rest of the row.
  template <typename Work>
  void FinishRows(const Block& block, T* matrix, const Work& work) const {
    ParallelFor(block.rows, kCheapGrain / block.keys, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t at = row * p_.scores.row_stride, seen = p_.Seen(block.begin + row);
        work(block.begin + row, at, seen);
        std::fill(matrix + at + seen, matrix + at + block.keys, T{0});
      }
    });
  }

  // Leaves them in the workspace's first matrix.
  void ComputeWeights(int64_t head, size_t i, const Workspace& space) const {
    const Block& block = p_.blocks[i];
    scoring_[i](&query_[p_.query.At(head, block.begin)], &key_[p_.key.At(head)], space.scores,
                space.product);
    FinishRows(block, space.scores, [&](int64_t query, int64_t at, int64_t seen) {
      T* const row = space.scores + at;
      if (bias_) {
        loops_.add_bias(&bias_[p_.bias.At(head, query)], p_.bias.layout.column_stride, row, seen);
      }
      if (mask_) {
        loops_.hide(&mask_[p_.mask.At(head, query)], p_.mask.layout.column_stride, row, seen);
      }
      loops_.weigh(row, seen);
    });
  }

  attention::Blocking p_;
  Buffer<const T> query_, key_, value_;
  AttentionLoops<T> loops_ = FindAttentionLoops<T>();

 private:
  template <typename Spec>
  Products Bind(const Spec& spec_of) {
    Products products;
    for (const Block& block : p_.blocks) {
      products.emplace_back(spec_of(block), p_.product_threads);
      product_bytes_ = std::max(product_bytes_, products.back().scratch_bytes());
    }
    return products;
  }

  Buffer<const bool> mask_;
  Buffer<const T> bias_;
  int64_t product_bytes_ = 0;
  Products scoring_;
  ThreadBuffer<T> scores_;
  ThreadBuffer<std::byte> product_scratch_;
};

template <typename T>
class Forward : BlockKernel<T> {
  using Base = BlockKernel<T>;
  using Base::p_;

 public:
  explicit Forward(const KernelContext& k)
      : Base(k, "Out"),
        out_(k.Output<T>("Out")),
        mixing_(this->IntoRows(p_.out, p_.value, p_.value_size, 1)) {
    this->Reserve(k, 1);
  }

  void operator()() const {
    this->ForEachBlock([&](int64_t head, size_t i, const Base::Workspace& space) {
      this->ComputeWeights(head, i, space);
      mixing_[i](space.scores, &this->value_[p_.value.At(head)],
                 &out_[p_.out.At(head, p_.blocks[i].begin)], space.product);
    });
  }

 private:
  Buffer<T> out_;
  typename Base::Products mixing_;
};

template <typename T>
class Backward : BlockKernel<T> {
  using Base = BlockKernel<T>;
  using Base::p_;

 public:
  explicit Backward(const KernelContext& k)
      : Base(k, "Out@GRAD"),
        dout_(k.Input<T>("Out@GRAD")),
        dquery_(WantedOutput<T>(k, "Query@GRAD")),
        dkey_(WantedOutput<T>(k, "Key@GRAD")),
        dvalue_(WantedOutput<T>(k, "Value@GRAD")),
        queries_(attention::PackedLike(k, "Query")),
        keys_(attention::PackedLike(k, "Key")),
        values_(attention::PackedLike(k, "Value")),
        to_weights_(this->RowsByKeys(p_.out, p_.value, p_.value_size, 1)),
        to_query_(this->IntoRows(queries_, p_.key, p_.key_size, p_.scale)),
        to_key_(this->IntoKeys(p_.query, keys_, p_.key_size, p_.scale)),
        to_value_(this->IntoKeys(p_.out, values_, p_.value_size, 1)) {
    this->Reserve(k, 2);
  }

  void operator()() const {
    this->ForEachBlock([&](int64_t head, size_t i, const Base::Workspace& space) {
      if (i == 0) ZeroUnseenKeys(head);
      RunBlock(head, i, space);
    });
  }

 private:
  void RunBlock(int64_t head, size_t i, const Base::Workspace& space) const {
    const Block& block = p_.blocks[i];
    const int64_t query = p_.query.At(head, block.begin);
    const int64_t key = p_.key.At(head), value = p_.value.At(head);
    const T* const dout = &dout_[p_.out.At(head, block.begin)];
    const T* const weights = space.scores;
    T* const dscores = space.scores + this->matrix_size();

    this->ComputeWeights(head, i, space);
    if (dvalue_) to_value_[i](weights, dout, &dvalue_[values_.At(head)], space.product);
    if (!dquery_ && !dkey_) return;
    to_weights_[i](dout, &this->value_[value], dscores, space.product);
    this->FinishRows(block, dscores, [&](int64_t /*query*/, int64_t at, int64_t seen) {
      this->loops_.weigh_grad(weights + at, dscores + at, seen);
    });
    if (dquery_)
      to_query_[i](dscores, &this->key_[key], &dquery_[queries_.At(head, block.begin)],
                   space.product);
    if (dkey_) to_key_[i](dscores, &this->query_[query], &dkey_[keys_.At(head)], space.product);
  }

  void ZeroUnseenKeys(int64_t head) const {
    for (int64_t row = p_.blocks.back().keys; row < p_.keys; ++row) {
      if (dkey_) std::fill_n(&dkey_[keys_.At(head, row)], p_.key_size, T{0});
      if (dvalue_) std::fill_n(&dvalue_[values_.At(head, row)], p_.value_size, T{0});
    }
  }

  Buffer<const T> dout_;
  Buffer<T> dquery_, dkey_, dvalue_;
  HeadMatrices queries_, keys_, values_;  // Of those three.
  typename Base::Products to_weights_, to_query_, to_key_, to_value_;
};

bool Suits(const OpInfo& op) {
  return attention::HeadsMatch(op) && op.shape("Query").count() > 0 &&
         op.shape("Value").count() > 0;
}

}  // namespace

template <typename T>
Call BindAttention(const KernelContext& k) {
  return Suits(k) ? Forward<T>(k) : Call();
}

template <typename T>
Call BindAttentionGrad(const KernelContext& k) {
  return Suits(k) && !k.Wanted("Bias@GRAD") ? Backward<T>(k) : Call();
}

template Call BindAttention<float>(const KernelContext&);
template Call BindAttention<double>(const KernelContext&);
template Call BindAttentionGrad<float>(const KernelContext&);
template Call BindAttentionGrad<double>(const KernelContext&);

}  // namespace opgrad
