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
};

// Descriptors of kNibbleBytes, which the built-in presets have, are matched by table look-up.
// There, a distance is kept in 16 bits, above a tag of kTagBits that tells which cell has it.
constexpr int kQueryBlock = 256, kNibbleBytes = 48, kTagBits = 5, kTags = 1 << kTagBits;

// Counts the nibbles of such a descriptor that have an odd number of bits set.
static inline int odd_nibbles(const uint8_t* bytes) {
  uint64_t counts = 0;  // Each nibble here counts those at its place in a word.
  for (int at = 0; at < kNibbleBytes; at += 8) {
    uint64_t bits;
    __builtin_memcpy(&bits, bytes + at, 8);
    bits ^= bits >> 1;
    counts += (bits ^ bits >> 2) & 0x1111111111111111;
  }
  return ((counts + (counts >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

// A block of a query's cells against one picture's. `QueryBlock` makes it.
struct MutualTask {
  const uint8_t* query;      // (query_cells, bytes), dense
  int query_cells, cells;    // from 1 to kQueryBlock, and to 65,535
  int64_t bytes;             // a multiple of 8, up to 2,048
  const uint8_t* penalties;  // (cells, query_cells): added to each distance
  int64_t penalty_stride;

  // These two are given for descriptors of kNibbleBytes, and are 64-byte aligned.
  // (2, bytes, kQueryBlock): the query's low nibbles, then its high ones. A row's even lanes hold
  // the first half of the block's cells, and its odd lanes the second.
  const uint8_t* nibbles = nullptr;
  // (cells, kQueryBlock): the penalty plus the query cell's `odd_nibbles`, tagged with that cell's
  // number over 16.
  const uint16_t* offsets = nullptr;

  const uint8_t* picture = nullptr;  // (cells, bytes), dense
  // A result is the least distance, with its penalty, times 65,536, plus the first cell to have it.
  int32_t* forward = nullptr;   // (kQueryBlock): for each of the query's cells
  int32_t* backward = nullptr;  // (cells): for each of the picture's
};

constexpr int kCoherenceReach = 2;  // how many cells away a match's neighbours lie

// One picture's matches, on a grid with a border. kMostLanes more values may be read and written.
struct CoherenceTask {
  const float *u, *v;   // (length): where each match lies
  int length, width;    // of the whole grid, and of a row
  const float* linear;  // (2, 2): from a step on the grid to the step expected between matches
  float unit;           // one over the square of the miss at which a neighbour's fit falls to 0
  float* sums;          // (length)
};

// Weighted matches from (x, y) to (u, v). Each array is padded with zeros to kMostLanes.
struct MatchList {
  const float *x, *y, *u, *v, *weights;
  int count;
};

// A map is u = m[0] * x + m[1] * y + m[2], with v likewise, and then m[6]. A match that lies d away
// from where the map puts it has the fit max(0, 1 - (m[6] * d)^2)^3.
constexpr int kMapTerms = 7, kMoments = 12;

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

// A bit plane has one bit for each picture of a block, and fills a cache line. A plane's weight is
// a power of two, whose exponent is its level.
constexpr int kPlaneBytes = 64, kPlanePictures = 8 * kPlaneBytes;
constexpr int kPlaneLevels = 8, kMostPlanes = 0xffff, kTotalBits = 24;

struct PlaneTerm {
  int32_t offset;  // of the plane in its block, in bytes
  int32_t flip;    // all ones if the plane's clear bits count, and otherwise 0
};

struct PlaneTask {
  const uint8_t* block;
  const PlaneTerm* terms;  // level by level, from 0
  const int* counts;       // (kPlaneLevels): the terms at each level
  int bits;                // enough for the highest possible total, and at most kTotalBits
  int64_t ahead;           // where the block that is read next lies, in bytes from this one
  uint8_t* totals;         // (bits, kPlaneBytes): a plane for each bit of the weighted sums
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
  // For each of the first `pictures` and each of the query's cells, writes the number of the
  // picture's first nearest cell, and the Hamming distance to it.
  void (*match_cells)(const CellTask& task, int64_t pictures, int32_t* distances, int32_t* nearest);
  void (*match_mutually)(const MutualTask& task);
  // Writes (length): for each match, the sum of its neighbours' fits.
  void (*sum_fits)(const CoherenceTask& task);
  // Writes each map's sum of weights times fits. `maps` is (kMapTerms, stride), and both it and
  // `scores` are padded to kMostLanes.
  void (*score_maps)(const MatchList& matches, const float* maps, int stride, int count,
                     float* scores);
  // Writes the sums of 1, x, y, u, v, xx, xy, yy, xu, yu, xv and yv, by weight times fit.
  void (*inlier_moments)(const MatchList& matches, const float* map, float* moments);
  // For each picture, writes the highest score of a region, and the first region that has it.
  // Returns false if a scale or a result is not finite.
  bool (*match_regions)(const RegionTask& task);
  void (*products)(const ProductTask& task);
  void (*add_planes)(const PlaneTask& task);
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
