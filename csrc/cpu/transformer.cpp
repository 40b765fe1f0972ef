#include "cpu/transformer.h"

#include <algorithm>

#include "cpu/aligned.h"
#include "cpu/parallel.h"

namespace tgir::cpu {
namespace {

// Short sequences share a pass over the weights, while their bytes still fit in the L2 cache.
constexpr int64_t kRowsPerPass = 288, kRowsPerTask = 16;

// Tokens, rotated and in int8.
struct Bytes {
  Bytes(int64_t rows, int64_t width)
      : values(aligned<uint8_t>((rows + kSpareRows) * width)), steps(aligned<float>(rows)) {
    std::fill_n(&values[rows * width], kSpareRows * width, 0);
  }
  Aligned<uint8_t> values;
  Aligned<float> steps;
};

class Pass {
 public:
  Pass(const SimdPath& path, float* x, int64_t rows, int64_t tokens, int64_t width, int threads)
      : path_(path),
        x_(x),
        rows_(rows),
        tokens_(tokens),
        width_(width),
        panels_(width / kPanel),
        threads_(threads),
        between_(aligned<float>(rows * width)),
        inputs_(rows, width),
        hidden_(rows, width) {}

  void run(const Sublayer& layer) {
    switch (layer.kind) {
      case SublayerKind::kAttention:
        quantise(x_, &layer.norm, inputs_);
        attend(layer);
        quantise(between_.get(), nullptr, hidden_);
        return square(hidden_, layer, 3, Epilogue::kAdd, x_);
      case SublayerKind::kFeedForward:
        return feed_forward(layer, Epilogue::kGelu);
      case SublayerKind::kFeedForwardTanh:
        return feed_forward(layer, Epilogue::kGeluTanh);
      case SublayerKind::kProjection:
        quantise(x_, nullptr, inputs_);
        return square(inputs_, layer, 0, Epilogue::kStore, x_);
      case SublayerKind::kNorm:
        return each_row(
            [&](int64_t row) { path_.normalise(x_ + row * width_, width_, layer.norm); });
    }
  }

 private:
  // A slice of the hidden layer at a time, which stays in the cache and gets scales of its own.
  void feed_forward(const Sublayer& layer, Epilogue activation) {
    quantise(x_, &layer.norm, inputs_);
    for (int64_t up = 0; up < layer.outputs / width_; up += 2) {
      square(inputs_, layer, up, activation, between_.get());
      quantise(between_.get(), nullptr, hidden_);
      square(hidden_, layer, up + 1, Epilogue::kAdd, x_);
    }
  }

  void attend(const Sublayer& layer) {
    const int64_t size = rows_ * kPanel;
    parallel_for(panels_, 3 * size * width_, threads_, [&] {
      return
          [&, memory = aligned<float>(3 * size + (tokens_ + kStrip) * 2 * kPanel)](int64_t head) {
            float* const made = memory.get();
            for (int part = 0; part < 3; ++part) {
              const int64_t ahead = part < 2 ? 1 : 3 * threads_ - 2;
              panel(inputs_, layer, 3 * head + part, ahead, Epilogue::kStore, made + part * size,
                    kPanel);
            }
            for (int64_t first = 0; first < rows_; first += tokens_) {
              const float* queries = made + first * kPanel;
              path_.attend({.queries = queries,
                            .keys = queries + size,
                            .values = queries + 2 * size,
                            .tokens = tokens_,
                            .scratch = made + 3 * size,
                            .out = &between_[first * width_ + head * kPanel],
                            .out_stride = width_});
            }
          };
    });
  }

  // The product with one (width, width) matrix of the layer's weights.
  void square(const Bytes& given, const Sublayer& layer, int64_t number, Epilogue epilogue,
              float* out) {
    parallel_for(panels_, rows_ * kPanel * width_, threads_, [&] {
      return [&](int64_t at) {
        panel(given, layer, number * panels_ + at, threads_, epilogue, out + at * kPanel, width_);
      };
    });
  }

  void panel(const Bytes& given, const Sublayer& layer, int64_t number, int64_t ahead,
             Epilogue epilogue, float* out, int64_t out_stride) {
    const Weights& all = layer.weights;
    const int64_t first = number * kPanel;
    path_.linear({.bytes = given.values.get(),
                  .steps = given.steps.get(),
                  .rows = rows_,
                  .width = width_,
                  .panel = {all.weights + first * width_, all.totals + first, all.scales + first,
                            all.biases + first},
                  .panels_ahead = ahead,
                  .epilogue = epilogue,
                  .out = out,
                  .out_stride = out_stride});
  }

  void quantise(const float* from, const Norm* norm, Bytes& to) {
    each_row([&](int64_t row) {
      to.steps[row] = path_.quantise(from + row * width_, width_, norm, &to.values[row * width_]);
    });
  }

  template <class Work>
  void each_row(Work work) {
    const int64_t tasks = (rows_ + kRowsPerTask - 1) / kRowsPerTask;
    parallel_for(tasks, 16 * kRowsPerTask * width_, threads_, [&] {
      return [&](int64_t task) {
        const int64_t end = std::min(rows_, (task + 1) * kRowsPerTask);
        for (int64_t row = task * kRowsPerTask; row < end; ++row) work(row);
      };
    });
  }

  const SimdPath& path_;
  float* const x_;
  const int64_t rows_, tokens_, width_, panels_;
  const int threads_;
  Aligned<float> between_;
  Bytes inputs_, hidden_;
};

}  // namespace

void transformer(const SimdPath& path, std::span<const Sublayer> sublayers, float* x,
                 int64_t sequences, int64_t tokens, int64_t width, int threads) {
  if (!tokens) return;
  const int64_t at_once = std::max<int64_t>(1, kRowsPerPass / tokens);
  for (int64_t first = 0; first < sequences; first += at_once) {
    const int64_t rows = std::min(at_once, sequences - first) * tokens;
    Pass pass(path, x + first * tokens * width, rows, tokens, width, threads);
    for (const Sublayer& layer : sublayers) pass.run(layer);
  }
}

}  // namespace tgir::cpu
