#include "cpu/frame.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>
#include <vector>

namespace tgir::cpu {
namespace {

// The longer side at which a scan is examined. Lengths below are in these pixels.
constexpr int kSide = 320, kShortestSide = 32;
constexpr int kSlopes = 17;  // half a degree apart
constexpr int kRim = 8;      // the outer band in which a surround's colour is looked for
constexpr int kSameColour = 10, kOtherColour = 16;
constexpr double kDeepest = 0.36;  // how far in from its side an edge may lie
// Shares of an edge's length: on which it shows, and along which the surround is bare.
constexpr double kWholeEdge = 0.9, kClearEdge = 0.5, kFaintEdge = 0.2, kBareBand = 0.9;
constexpr double kBareSurround = 0.6;  // less, and what would be cut off is a part of the picture
constexpr int kNestedSurrounds = 3;
constexpr double kSmallestArea = 0.2;
// A cut of this share of the area needs edges that show this much between them.
constexpr double kDeepCut = 0.25, kDeepEdges = 2.2;
constexpr double kLeastOval = 0.5;  // the share of the area that its box covers
constexpr double kRuledDepth = 0.1, kRuledEdge = 0.75, kMostRough = 0.15;
constexpr int kRuledStep = 7;

using Colour = std::array<int, 3>;
using Margins = std::array<int, 4>;  // above, below, before, after

// Each pixel's distance from a colour, seen from one side of the scan.
struct Side {
  const uint8_t* corner;
  int rows, columns, down, across;
  int at(int row, int column) const { return corner[row * down + column * across]; }
};

struct Edge {
  int depth;  // from its side of the scan, at the middle
  double slope, shown;
};

double slope_of(int number) { return std::tan((number - kSlopes / 2) * std::numbers::pi / 360); }

int tone(const Colour& colour) { return (colour[0] + colour[1] + colour[2]) / 3; }

Colour median(const std::vector<Colour>& colours) {
  Colour middle;
  for (int channel = 0; channel < 3; ++channel) {
    std::array<size_t, 256> below = {};
    for (const Colour& colour : colours) ++below[colour[channel]];
    std::partial_sum(below.begin(), below.end(), below.begin());
    const auto level = [&](size_t rank) {
      return std::ranges::upper_bound(below, rank) - below.begin();
    };
    middle[channel] = (level((colours.size() - 1) / 2) + level(colours.size() / 2)) / 2;
  }
  return middle;
}

// The commonest two, if each fills a fair part of the rim.
std::vector<Colour> rim_colours(const Pixels& scan) {
  std::vector<Colour> rim, found;
  const int last = scan.channels - 1;
  const auto take = [&](int top, int bottom, int left, int right) {
    for (int y = top; y < bottom; ++y) {
      for (int x = left; x < right; ++x) {
        const uint8_t* pixel = scan.data + y * scan.stride + x * scan.channels;
        rim.push_back({pixel[0], pixel[last / 2], pixel[last]});
      }
    }
  };
  rim.reserve(4 * kRim * kSide);
  take(0, kRim, 0, scan.width);
  take(scan.height - kRim, scan.height, 0, scan.width);
  take(0, scan.height, 0, kRim);
  take(0, scan.height, scan.width - kRim, scan.width);
  constexpr int kNear = kSameColour / 2;
  for (const double fair = rim.size() / 8.0; found.size() < 2 && rim.size() > fair;) {
    std::array<int, 256> counts = {}, smoothed = {};
    for (const Colour& colour : rim) ++counts[tone(colour)];
    for (int level = 0; level < 256; ++level) {
      for (int other = std::max(0, level - kNear); other <= std::min(255, level + kNear); ++other) {
        smoothed[level] += counts[other] * (kNear - std::abs(other - level));
      }
    }
    const int commonest = std::ranges::max_element(smoothed) - smoothed.begin();
    const auto within = [=](int most) {
      return [=](const Colour& colour) { return std::abs(tone(colour) - commonest) <= most; };
    };
    std::vector<Colour> alike;
    std::ranges::copy_if(rim, std::back_inserter(alike), within(kNear));
    if (alike.size() < fair) break;
    found.push_back(median(alike));
    std::erase_if(rim, within(kOtherColour));
  }
  return found;
}

// Where the surround ends, going down from the first row. Only the middle half is read.
std::optional<Edge> find_edge(const Side& side, int deepest) {
  constexpr int kReach = 16, kLength = 160;  // a column, with room for the steepest line's drop
  const int first = side.columns / 4, columns = side.columns - 2 * first, rows = deepest - 3;
  std::vector<uint8_t> bare(columns * kLength), ends(columns * kLength);
  int ending = 0;
  for (int column = 0; column < columns; ++column) {
    uint8_t line[kLength];
    for (int row = 0; row < deepest; ++row) line[row] = side.at(row, first + column);
    uint8_t *is_bare = &bare[column * kLength + kReach], *is_end = &ends[column * kLength + kReach];
    for (int row = 0; row < rows; ++row) {
      is_bare[row] = line[row] <= kSameColour;
      is_end[row] = (line[row] <= kSameColour) & (line[row + 1] > kSameColour) &
                    (std::max(line[row + 2], line[row + 3]) > kOtherColour);
    }
    ending = std::accumulate(is_end, is_end + rows, ending);
  }
  if (ending < kFaintEdge * columns) return {};

  // For each slope and row, how much of that line is an end, with a pixel of play.
  std::vector<std::array<uint8_t, kLength>> shown(kSlopes);
  std::array<uint8_t, kLength> best = {};
  for (int slope = 0; slope < kSlopes; ++slope) {
    std::array<uint8_t, kLength> bares = {}, counts = {};
    const double rise = slope_of(slope);
    for (int column = 0; column < columns; ++column) {
      const int start =
          column * kLength + kReach + std::lrint(rise * (column - (columns - 1) / 2.0));
      for (int row = 0; row < (rows + 15) / 16 * 16; ++row) {
        bares[row] += bare[start + row] | bare[start + row - 1];
        counts[row] += ends[start + row] | ends[start + row - 1];
      }
    }
    for (int row = 0; row < rows; ++row) {
      shown[slope][row] = 1.0 * bares[row] / columns >= kBareBand ? counts[row] : 0;
      best[row] = std::max(best[row], shown[slope][row]);
    }
  }
  const auto share = [&](int row) { return 1.0 * best[row] / columns; };
  const double most = 1.0 * std::ranges::max(best) / columns;
  if (most < kFaintEdge) return {};
  // The innermost good edge, as a ruler or a chart has edges too.
  int inner = rows - 1;
  while (share(inner) < std::min(most, kClearEdge)) --inner;
  const int depth = std::max_element(&best[std::max(inner - 2, 0)], &best[inner + 1]) - &best[0];
  double slopes = 0, ties = 0;
  for (int slope = 0; slope < kSlopes; ++slope) {
    if (shown[slope][depth] == best[depth]) slopes += slope_of(slope), ++ties;
  }
  return Edge{depth + 1, slopes / ties, share(depth)};
}

int count_bare(const Side& side, int depth) {
  int bare = 0;
  for (int row = 0; row < depth; ++row) {
    for (int column = 0; column < side.columns; ++column)
      bare += side.at(row, column) <= kOtherColour;
  }
  return bare;
}

std::vector<uint8_t> distances(const Pixels& scan, const Colour& colour) {
  const int width = scan.width, channels = scan.channels, bytes = width * channels;
  std::vector<uint8_t> all(scan.height * width);
  uint8_t wanted[3 * kSide], apart[3 * kSide];
  for (int at = 0; at < bytes; ++at) wanted[at] = colour[at % 3];
  for (int y = 0; y < scan.height; ++y) {
    const uint8_t* row = scan.data + y * scan.stride;
    for (int at = 0; at < bytes; ++at) {
      apart[at] = std::max(row[at], wanted[at]) - std::min(row[at], wanted[at]);
    }
    for (int at = 0; at < bytes - 2 && channels == 3; ++at) {
      apart[at] = std::max({apart[at], apart[at + 1], apart[at + 2]});
    }
    uint8_t* out = &all[y * width];
    for (int x = 0; x < width; ++x) out[x] = apart[x * channels];
  }
  return all;
}

std::array<Side, 4> sides_of(const std::vector<uint8_t>& plane, int height, int width) {
  return {{{&plane[0], height, width, width, 1},
           {&plane[(height - 1) * width], height, width, -width, 1},
           {&plane[0], width, height, 1, width},
           {&plane[width - 1], width, height, -1, width}}};
}

// How much to cut, if `colour` is a surround's.
std::optional<Margins> find_margins(const Pixels& scan, const Colour& colour, int version) {
  const int height = scan.height, width = scan.width;
  const std::vector<uint8_t> apart = distances(scan, colour);
  const std::array<Side, 4> sides = sides_of(apart, height, width);
  std::optional<Edge> edges[4];
  std::vector<int> depths;
  for (int at = 0; at < 4; ++at) {
    edges[at] = find_edge(sides[at], sides[at].rows * kDeepest);
    if (edges[at]) depths.push_back(edges[at]->depth);
  }
  if (depths.size() < 2) return {};
  std::ranges::sort(depths);
  // A horizon under a sky of the mount's colour lies much deeper than the other edges.
  const int usual = 2 * depths[(depths.size() - 1) / 2] + kRim;
  int bare = 0, surround = 0, clears = 0;
  bool is_clear[4] = {};
  depths.clear();
  for (int at = 0; at < 4; ++at) {
    auto& edge = edges[at];
    if (edge && edge->depth > usual && edge->shown < kWholeEdge) edge = find_edge(sides[at], usual);
    if (!edge) continue;
    depths.push_back(edge->depth);
    clears += is_clear[at] = edge->shown >= kClearEdge;
    bare += count_bare(sides[at], edge->depth);
    surround += edge->depth * sides[at].columns;
  }
  const bool is_banded = (is_clear[0] && is_clear[1]) || (is_clear[2] && is_clear[3]);
  // Any round thing on a plain ground has four faint edges, so those alone may cut only a little.
  const bool is_closed = depths.size() == 4 && (clears || std::ranges::max(depths) <= 2 * kRim);
  if (!(is_closed || is_banded || (depths.size() == 3 && clears >= 2))) return {};
  if (1.0 * bare / surround < kBareSurround) return {};
  // Where the picture has the surround's colour, the fourth edge does not show.
  const int hidden = depths.size() == 3 ? std::ranges::min(depths) : 0;
  Margins margins = {};
  for (int at = 0; at < 4; ++at) {
    const Side& side = sides[at];
    if (const auto& edge = edges[at]) {
      margins[at] = std::lrint(edge->depth + std::abs(edge->slope) * side.columns / 3) + 1;
    } else if (const int depth = std::min(hidden, side.rows);
               depth &&
               1.0 * count_bare(side, depth) / (depth * side.columns) >= kBareSurround / 2) {
      margins[at] = hidden;
    }
  }
  // A pale wall around a doorway passes all the tests above.
  const auto is_sure = [&](int at, double least) { return edges[at] && edges[at]->shown >= least; };
  double shown = 0;
  for (const auto& edge : edges) shown += edge ? edge->shown : 0;
  const bool is_letterboxed =
      (is_sure(0, kWholeEdge) && is_sure(1, kWholeEdge) && !margins[2] && !margins[3]) ||
      (is_sure(2, kWholeEdge) && is_sure(3, kWholeEdge) && !margins[0] && !margins[1]);
  const int kept = (height - margins[0] - margins[1]) * (width - margins[2] - margins[3]);
  if (version > 1 && kept < (1 - kDeepCut) * height * width && shown < kDeepEdges &&
      !is_letterboxed)
    return {};
  return margins;
}

// Up to the box of an upright oval, if that ends all round on a mount of this colour.
std::optional<Margins> find_oval(const Pixels& scan, const Colour& colour) {
  const int height = scan.height, width = scan.width;
  const std::vector<uint8_t> apart = distances(scan, colour);
  const auto is_marked = [&](int y, int x) { return apart[y * width + x] > 2 * kOtherColour; };
  std::vector<int> rows(height), columns(width);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) rows[y] += is_marked(y, x), columns[x] += is_marked(y, x);
  }
  // From the middle outwards, so that a ruled line or a signature on the mount does not count.
  const auto end_of = [](const std::vector<int>& counts, int step, int length) {
    int at = counts.size() / 2;
    while (at >= 0 && at < std::ssize(counts) && counts[at] > length / 32) at += step;
    return step < 0 ? at + 1 : int(counts.size()) - at;
  };
  const Margins margins = {end_of(rows, -1, width), end_of(rows, 1, width),
                           end_of(columns, -1, height), end_of(columns, 1, height)};
  const double down = (height - margins[0] - margins[1]) / 2.0,
               across = (width - margins[2] - margins[3]) / 2.0;
  if (std::ranges::min(margins) < 1 || std::min(down, across) <= 0 ||
      4 * down * across < kLeastOval * height * width)
    return {};
  constexpr int kSamples = 100;
  const auto marked_share = [&](double radius) {
    int marked = 0;
    for (int at = 0; at < kSamples; ++at) {
      const double angle = 2 * std::numbers::pi * at / kSamples;
      marked += is_marked(
          std::clamp<int>(margins[0] + down * (1 + radius * std::sin(angle)), 0, height - 1),
          std::clamp<int>(margins[2] + across * (1 + radius * std::cos(angle)), 0, width - 1));
    }
    return 1.0 * marked / kSamples;
  };
  if (marked_share(0.95) < kBareSurround || marked_share(1.05) > 1 - kBareBand) return {};
  return margins;
}

// A print of its mount's colour shows only as a faint step, all along at least three sides. That is
// little evidence, so only a narrow band is cut.
Margins find_ruled_margins(const Pixels& scan) {
  const int height = scan.height, width = scan.width;
  const std::vector<uint8_t> tones = distances(scan, {0, 0, 0});
  Margins margins = {};
  for (int at = 0; const Side& side : sides_of(tones, height, width)) {
    const int first = side.columns / 8, columns = side.columns - 2 * first;
    for (int depth = 3, rough = 0, lines = 0; depth < side.rows * kRuledDepth; ++depth) {
      // A mount is smooth, and has few lines. A building's front is neither.
      for (int column = first; column < first + columns; ++column) {
        rough += std::abs(side.at(depth - 3, column + 2) - side.at(depth - 3, column)) > kRuledStep;
      }
      if (rough > kMostRough * columns * std::max(depth - 2, 4) || lines > 1) break;
      lines += margins[at] && margins[at] == depth - 1;
      for (const int drop : {-2, 0, 2}) {
        int darker = 0, lighter = 0;
        for (int column = 0; column < columns; ++column) {
          const int row = depth + drop * (2 * column - columns) * 3 / (4 * columns);
          const int step = side.at(row + 1, first + column) - side.at(row - 2, first + column);
          darker += step <= -kRuledStep, lighter += step >= kRuledStep;
        }
        if (std::max(darker, lighter) >= kRuledEdge * columns) margins[at] = depth + 1;
      }
    }
    ++at;
  }
  return std::ranges::count(margins, 0) <= 1 ? margins : Margins{};
}

}  // namespace

Box find_frame(const SimdPath& path, const Pixels& scan, int version) {
  const double scale = 1.0 * kSide / std::max(scan.width, scan.height);
  const int width = std::lrint(scan.width * scale), height = std::lrint(scan.height * scale);
  if (std::min<int64_t>({width, height, scan.width, scan.height}) < kShortestSide)
    return {0, 0, 1, 1};
  const int channels = scan.channels, stride = width * channels;
  const auto small = aligned<uint8_t>(height * stride);
  Resizer(path, scan).resize(width, height, Filter::kHamming, channels, small.get());

  int left = 0, top = 0, right = width, bottom = height;
  const auto total = [](const Margins& m) { return m[0] + m[1] + m[2] + m[3]; };
  for (int nested = 0; nested < kNestedSurrounds; ++nested) {
    const Pixels inside = {&small[top * stride + left * channels], bottom - top, right - left,
                           channels, stride};
    Margins widest = {};
    for (const Colour& colour : rim_colours(inside)) {
      auto margins = find_margins(inside, colour, version);
      if (!margins && version > 1) margins = find_oval(inside, colour);
      if (margins && total(*margins) > total(widest)) widest = *margins;
    }
    if (!total(widest) && !nested && version > 1) widest = find_ruled_margins(inside);
    const auto [above, below, before, after] = widest;
    const int across = right - left - before - after, down = bottom - top - above - below;
    if (!total(widest) || across * down < kSmallestArea * width * height ||
        std::min(across, down) < kShortestSide) {
      break;
    }
    left += before, top += above, right -= after, bottom -= below;
  }
  return {1.0 * left / width, 1.0 * top / height, 1.0 * right / width, 1.0 * bottom / height};
}

}  // namespace tgir::cpu
