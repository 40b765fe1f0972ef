// The inner loops, as one table for each instruction set.
#pragma once

#include <cstdint>

#include "common/pooling.h"

namespace tgir::cpu {

// What is accumulated for each channel, with v = feature * weight.
enum class Reduction {
  kSum,            // sum of v
  kMax,            // maximum of v
  kPositiveSum,    // sum of max(v, 0)
  kPositiveCount,  // number of v > 0
  kCubeSum,        // sum of max(v, 0)^3
  kPowerSum,       // sum of (max(v, 0) / peaks[channel])^exponent; needs v <= peaks[channel]
};

struct ReduceTask {
  FeatureMap map;
  Region region;
  const float* weights;  // (H, W), dense
  Reduction reduction;
  float exponent;
  const float* peaks;  // (C), positive; read by kPowerSum alone
};

constexpr int kMasksAtOnce = 64;  // that one read of a map serves

// A valid CSR matrix of non-negative affinities, (nodes, nodes).
struct Csr {
  int64_t nodes;
  const int64_t* row_starts;
  const int32_t* columns;
  const float* values;
};

// One block of queries, diffused side by side in the lanes of a vector.
struct WalkTask {
  Csr graph;
  const double* step;  // (nodes): alpha over the row's sum
  float keep;          // 1 - alpha
  int iterations;
  int queries;           // 1..lanes
  const float* restart;  // (queries, nodes)
  float* out;            // (queries, nodes)
  float* scratch;        // 3 * nodes * (queries == 1 ? 1 : lanes) zeros, 64-byte aligned
  uint8_t* states;       // (nodes) zeros
};

struct PatchTask {
  const float* query;                     // (query_patches, width), dense
  const float* query_lengths;             // (query_patches), squared
  const void* gallery;                    // (pictures, patches, width), dense
  Dtype dtype;                            // of the gallery
  int64_t query_patches, patches, width;  // each at least 1
};

constexpr int kMostLanes = 16;

struct CellTask {
  const uint8_t* query;               // (query_cells, bytes), dense
  const uint8_t* gallery;             // (pictures, cells, bytes), dense
  int64_t query_cells, cells, bytes;  // each at least 1; bytes is a multiple of 8

  // To match in both directions, give both of these. There may then be at most 65,535 cells on
  // either side, and a distance with its penalty must stay under 32,768.
  const int32_t* penalties = nullptr;  // (cells, query_cells): added to each distance
  // (cells, kMostLanes), filled with INT32_MAX. Afterwards, the least value in a cell's row is its
  // distance from the nearest of the query's cells times 65,536, plus that cell's number.
  int32_t* backward = nullptr;
};

struct ProductTask {
  const float* queries;   // (query_count, width), dense
  const uint16_t* table;  // float16 rows of that width, dense
  const int64_t* rows;    // (count) valid row numbers, or null for the first `count`
  int64_t query_count, count, width;
  float* out;  // (query_count, count)
  int64_t out_stride;
};

constexpr int kCodesPerByte = 4, kMostVectorBytes = 4 * kMostLanes;
// These keep a region's sum within int32, and its number exact in a float.
constexpr int kMostRegionBytes = 1 << 18, kMostRegions = 1 << 20;

// One query, rounded to int8, against the two-bit codes of a run of pictures' regions.
struct RegionTask {
  // (kCodesPerByte, plane_stride). Row p holds the values that meet bits 2p and 2p + 1 of each of a
  // region's bytes, and then zeros. The stride is a multiple of kMostVectorBytes.
  const int8_t* query;
  int64_t plane_stride;
  int32_t query_total;  // the sum of its values
  float half_step;      // half of what a step of a value is worth
  // (pictures, regions, bytes), dense. kMostLanes * bytes + kMostVectorBytes more may be read.
  const uint8_t* codes;
  const uint16_t* scales;            // (pictures, regions), float16, dense
  int64_t pictures, regions, bytes;  // regions and bytes are at least 1
  float* best;                       // (pictures)
  int32_t* best_region;              // (pictures)
};

constexpr int kStrip = 16;  // columns of an integer matrix that lie side by side
constexpr int kPanel = 64;  // outputs that are made together, and the width of an attention head
constexpr int kWidestToken = 4096, kSpareRows = 32;
constexpr int kRotationBlock = 32;
constexpr uint32_t kRotationSigns = 0x9E3779B9;  // or a block's mean would gather in one channel

struct Norm {
  const float *gains, *shifts;  // (width)
  float epsilon;
};

// Rows of a linear layer: rotated, and in int8. Each has as many inputs as a token has channels.
struct Weights {
  const int8_t* weights;  // (outputs / kStrip, width / 4, kStrip, 4)
  const int32_t* totals;  // (outputs): the sum of each one's weights
  const float *scales, *biases;
};

enum class Epilogue { kStore, kAdd, kGelu, kGeluTanh };

struct LinearTask {
  const uint8_t* bytes;  // (rows + kSpareRows, width), from `quantise`
  const float* steps;    // (rows), from `quantise`
  int64_t rows, width;   // width is a multiple of kPanel
  Weights panel;         // kPanel outputs
  int64_t panels_ahead;  // where this thread's next weights probably lie
  Epilogue epilogue;
  float* out;  // (rows, kPanel)
  int64_t out_stride;
};

struct AttentionTask {
  const float *queries, *keys, *values;  // (tokens, kPanel), dense
  int64_t tokens;
  float* scratch;  // (tokens + kStrip) * 2 * kPanel, 64-byte aligned
  float* out;      // (tokens, kPanel)
  int64_t out_stride;
};

constexpr int kWeightBits = 22;  // of a resampling weight's fraction

struct CorrelationTask {
  const float* image;  // (rows + height - 1, stride), and 16 more values that may be read
  int64_t stride;
  const float* kernel;  // (height, width), dense
  int64_t height, width;
  float* out;             // (rows, columns), dense
  int64_t rows, columns;  // rows is at least 8
};

struct SimdPath {
  const char* name;
  int lanes;
  int byte_zero;  // what `quantise` adds to each signed byte, and `linear` takes away again
  // Writes (C) results. Returns false if the region holds a NaN or an infinity, except for kSum,
  // whose results show that.
  bool (*reduce)(const ReduceTask& task, float* out);
  // Writes (H, W): the sum over channels of max(feature, 0).
  void (*sum_positive_channels)(const FeatureMap& map, float* out);
  // Writes (count, C): the map's weighted mean under each of (count, H, W) dense masks, where count
  // is from 1 to kMasksAtOnce. Returns the bits of `Fault` for what is invalid, or 0.
  int32_t (*mask_means)(const FeatureMap& map, const float* masks, int count, float* out);
  void (*walk)(const WalkTask& task);
  // For each of the query's patches, writes the number of the picture's nearest patch, and the
  // squared distance to it: NaN if a value is not finite, and maybe just under 0 by rounding.
  void (*match_patches)(const PatchTask& task, int64_t picture, float* squares, int32_t* nearest);
  // Writes (count) distances. A byte holds two 4-bit values.
  void (*city_block)(const uint8_t* query, const uint8_t* codes, int64_t count, int64_t bytes,
                     int32_t* out);
  // For each of the query's cells, writes the number of the picture's first nearest cell, and the
  // Hamming distance to it.
  void (*match_cells)(const CellTask& task, int64_t picture, int32_t* distances, int32_t* nearest);
  // For each picture, writes the highest score of a region, and the first region that has it.
  // Returns false if a scale or a result is not finite.
  bool (*match_regions)(const RegionTask& task);
  void (*products)(const ProductTask& task);
  // Layer norm, in place.
  void (*normalise)(float* row, int64_t width, const Norm& norm);
  // Layer norm, if one is given, then rotation and rounding. Returns what a step of a byte is
  // worth.
  float (*quantise)(const float* row, int64_t width, const Norm* norm, uint8_t* bytes);
  void (*linear)(const LinearTask& task);
  void (*attend)(const AttentionTask& task);
  // The weighted sum of `count` dense rows, rounded and clipped. `bytes` is a multiple of 64.
  void (*mix_rows)(const uint8_t* rows, int64_t bytes, const int32_t* weights, int64_t count,
                   uint8_t* out);
  // The kernel's dot product with each window of the image.
  void (*correlate)(const CorrelationTask& task);
};

// The paths that this processor can run, best first, ending in nullptr.
const SimdPath* const* runnable_paths();

}  // namespace tgir::cpu
