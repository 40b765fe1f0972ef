#include "cpu/prints/outlines.h"

#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "cpu/prints/seams.h"

namespace tgir::cpu {
namespace {

constexpr int kAngles = 120, kMostAngles = 3, kMostLines = 16, kMostPrints = 24, kMargin = 4;
constexpr float kEdgeContrast = 1.5;
// An edge inside the blob counts for this much, and one against the card for 1.
constexpr float kInnerEdge = 0.85;
// These are shares of a print: of its outline that shows, of its area that is not card, of its
// outline that borders on the card, and of its area that better prints may cover.
constexpr double kLeastShown = 0.6, kLeastFill = 0.55, kLeastOnCard = 0.3, kMostCovered = 0.3;
// A rectangle's gain is its area times this power of the share of its outline that shows.
constexpr int kShownPower = 5;
// The search ends when no gain reaches this share of the blob's area, and does not start unless
// some rectangle at the main angle shows this much of its outline.
constexpr double kLeastGain = 0.015, kPromising = 0.7;
// A long rectangle is more often a strip across several prints than a print.
constexpr double kLongGain = 0.6;

// Returns the places of the `most` highest local maxima that lie more than `apart` apart.
std::vector<int> peaks(const std::vector<double>& votes, int most, int apart) {
  std::vector<int> maxima, found;
  for (int at = 0, last = votes.size() - 1; at <= last; ++at) {
    const double beside = std::max(votes[std::max(at - 1, 0)], votes[std::min(at + 1, last)]);
    if (votes[at] > 0 && votes[at] >= beside) maxima.push_back(at);
  }
  std::ranges::stable_sort(maxima, std::greater<>(), [&](int at) { return votes[at]; });
  for (const int at : maxima) {
    const auto is_near = [&](int other) { return std::abs(other - at) <= apart; };
    if (std::ssize(found) < most && std::ranges::none_of(found, is_near)) found.push_back(at);
  }
  return found;
}

double angle_of(int number) { return (number - kAngles / 2) * std::numbers::pi / 2 / kAngles; }

// Returns the few angles at which most of a mask's border lies on straight lines.
std::vector<double> main_angles(const Mask& mask) {
  const Mask inner = eroded(mask, 1);
  std::vector<std::array<float, 2>> border;
  for (int y = 0; y < mask.height; ++y) {
    for (int x = 0; x < mask.width; ++x) {
      if (mask[y][x] && !inner[y][x]) border.push_back({1.0f * y, 1.0f * x});
    }
  }
  const int reach = mask.height + mask.width;
  std::vector<double> votes(kAngles), angles;
  for (int number = 0; number < kAngles; ++number) {
    const float cosine = std::cos(angle_of(number)), sine = std::sin(angle_of(number));
    std::vector<int> counts(4 * reach);
    for (const auto& [y, x] : border) {
      ++counts[int(cosine * y - sine * x + reach + 0.5f)];
      ++counts[int(sine * y + cosine * x + 3 * reach + 0.5f)];
    }
    for (int at = 1; at < 4 * reach; ++at) {
      const double count = counts[at - 1] + counts[at];
      votes[number] += count * count * count;
    }
  }
  for (const int at : peaks(votes, kMostAngles, 3)) {
    if (votes[at] >= 0.3 * std::ranges::max(votes)) angles.push_back(angle_of(at));
  }
  return angles;
}

// The part of the scan around a blob, turned so that the lines of one angle are level.
class View {
 public:
  View(const Blob& blob, double angle) : cosine_(std::cos(angle)), sine_(std::sin(angle)) {
    double top = 1e9, bottom = -1e9, left = 1e9, right = -1e9;
    for (const Blob::Run& run : blob.runs) {
      for (const int end : {run.left, run.right - 1}) {
        const double y = cosine_ * run.y - sine_ * end, x = sine_ * run.y + cosine_ * end;
        top = std::min(top, y), bottom = std::max(bottom, y);
        left = std::min(left, x), right = std::max(right, x);
      }
    }
    top_ = std::floor(top) - kMargin, left_ = std::floor(left) - kMargin;
    height_ = std::ceil(bottom) - top_ + kMargin + 1,
    width_ = std::ceil(right) - left_ + kMargin + 1;
  }

  // Returns the row and column in the scan of a place in the view.
  std::array<double, 2> in_scan(double y, double x) const {
    return {cosine_ * (y + top_) + sine_ * (x + left_), cosine_ * (x + left_) - sine_ * (y + top_)};
  }

  // Samples a mask of the scan at the nearest pixels. Beyond the scan it is 0.
  Mask turned(const Mask& mask) const {
    return sampled([&](int y, int x) {
      const int row = (y + kOne / 2) >> kBits, column = (x + kOne / 2) >> kBits;
      return mask.holds(row, column) ? mask[row][column] : 0;
    });
  }

  Tones interpolated(const Tones& grey) const {
    const int last_y = (grey.height - 1) * kOne - 1, last_x = (grey.width - 1) * kOne - 1;
    return sampled([&](int y, int x) {
      y = std::clamp(y, 0, last_y), x = std::clamp(x, 0, last_x);
      const auto between = [](int from, int to, int place) {
        return from + (((place & (kOne - 1)) * (to - from) + kOne / 2) >> kBits);
      };
      const uint8_t *above = grey[y >> kBits] + (x >> kBits), *below = above + grey.width;
      return between(between(above[0], above[1], x), between(below[0], below[1], x), y);
    });
  }

  Outline outline(const Rectangle& own, double shown, const Tones& scan) const {
    Rectangle box = {scan.height, 0, scan.width, 0};
    for (const int y : {own.top, own.bottom}) {
      for (const int x : {own.left, own.right}) {
        const auto [down, across] = in_scan(y - 0.5, x - 0.5);
        const int row = std::clamp<int>(std::lrint(down + 0.5), 0, scan.height);
        const int column = std::clamp<int>(std::lrint(across + 0.5), 0, scan.width);
        box = {std::min(box.top, row), std::max(box.bottom, row), std::min(box.left, column),
               std::max(box.right, column)};
      }
    }
    return {box, own.height(), own.width(), shown};
  }

  // Sets the pixels of a mask of the scan that a rectangle of the view covers.
  void cover(const Rectangle& own, Mask& mask) const {
    const Rectangle box = outline(own, 0, mask).box;
    for (int row = box.top; row < box.bottom; ++row) {
      for (int column = box.left; column < box.right; ++column) {
        const double y = cosine_ * row - sine_ * column - top_ + 0.5;
        const double x = sine_ * row + cosine_ * column - left_ + 0.5;
        mask[row][column] |= y > own.top && y < own.bottom && x > own.left && x < own.right;
      }
    }
  }

 private:
  static constexpr int kBits = 16, kOne = 1 << kBits;

  // Fills the view by calling `read` with each pixel's place in the scan, in fixed point.
  template <typename Read>
  Tones sampled(Read read) const {
    Tones out(height_, width_);
    const int down = std::lrint(sine_ * kOne), across = std::lrint(cosine_ * kOne), width = width_;
    for (int y = 0; y < height_; ++y) {
      const auto [first_row, first_column] = in_scan(y, 0);
      const int row = std::lrint(first_row * kOne), column = std::lrint(first_column * kOne);
      uint8_t* line = out[y];
      for (int x = 0; x < width; ++x) line[x] = read(row + x * down, column + x * across);
    }
    return out;
  }

  double cosine_, sine_;
  int top_, left_, height_, width_;
};

// A summed-area table, which counts a mask's pixels in any rectangle at once.
class Counts {
 public:
  explicit Counts(const Mask& mask) : table_(mask.height + 1, mask.width + 1) {
    for (int y = 0; y < mask.height; ++y) {
      for (int x = 0, row = 0; x < mask.width; ++x) {
        table_[y + 1][x + 1] = table_[y][x + 1] + (row += mask[y][x]);
      }
    }
  }
  int within(const Rectangle& box) const {
    return table_[box.bottom][box.right] - table_[box.top][box.right] -
           table_[box.bottom][box.left] + table_[box.top][box.left];
  }

 private:
  Grid<int> table_;
};

// A level line above one row of a view. Its running totals are for its use as a top side, at index
// 0, and as a bottom side, at index 1.
struct Line {
  int row;
  std::array<std::vector<float>, 2> shown, on_card;
};

// Returns the strongest level lines, from the top down.
std::vector<Line> level_lines(const Mask& blob, const Mask& card, const Tones& grey) {
  const int height = blob.height, width = blob.width;
  Mask inner = level_edges(grey, 1, kEdgeContrast);
  std::array<Mask, 2> borders = {Mask(height, width), Mask(height, width)};
  std::vector<double> votes(height + 1);
  std::vector<int> held;
  for (int y = 1; y < height; ++y) {
    const uint8_t *above = blob[y - 1], *here = blob[y];
    uint8_t *tops = borders[0][y], *bottoms = borders[1][y], *edges = inner[y];
    std::transform(here, here + width, card[y - 1], tops, std::bit_and<>());
    std::transform(above, above + width, card[y], bottoms, std::bit_and<>());
    int edge_count = 0, border_count = 0;
    for (int x = 0; x < width; ++x) {
      // Where the scan itself ends, a print may end too, but no card shows that it does.
      edges[x] |= (here[x] ^ above[x]) & ~(tops[x] | bottoms[x]);
      edge_count += edges[x], border_count += tops[x] | bottoms[x];
    }
    const double vote = kInnerEdge * edge_count + border_count;
    votes[y - 1] += vote, votes[y] += 2 * vote, votes[y + 1] += vote;
    if (std::find(blob[y], blob[y] + width, 1) != blob[y] + width) held.push_back(y);
  }
  if (held.empty()) return {};
  std::vector<int> rows = peaks(votes, kMostLines, 2);
  rows.push_back(held.front()), rows.push_back(held.back() + 1);
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());

  std::vector<Line> lines;
  for (const int row : rows) {
    const auto is_near = [&](const Mask& mask, int reach, int x) {
      uint8_t any = 0;
      for (int y = std::max(row - reach, 0); y <= std::min(row + reach, height - 1); ++y)
        any |= mask[y][x];
      return any;
    };
    Line line = {row, {{{0}, {0}}}, {{{0}, {0}}}};
    for (int x = 0; x < width; ++x) {
      const float edge = kInnerEdge * is_near(inner, 1, x);
      for (const int side : {0, 1}) {
        const float border = is_near(borders[side], 2, x);
        line.shown[side].push_back(line.shown[side].back() + std::max(edge, border));
        line.on_card[side].push_back(line.on_card[side].back() + border);
      }
    }
    lines.push_back(std::move(line));
  }
  return lines;
}

struct Candidate {
  Rectangle box;
  double shown;
};

// Rates the rectangle between a top, a bottom, a left and a right line. It gets 0 if too little of
// it borders on the card.
double shown_between(const std::array<const Line*, 4>& sides) {
  double mean = 0, least = 1, on_card = 0;
  for (int at = 0; at < 4; ++at) {
    const int start = sides[at < 2 ? 2 : 0]->row, end = sides[at < 2 ? 3 : 1]->row;
    const auto along = [&](const std::vector<float>& totals) {
      return 1.0 * (totals[end] - totals[start]) / (end - start);
    };
    const double shown = along(sides[at]->shown[at % 2]);
    mean += shown / 4, least = std::min(least, shown);
    on_card += along(sides[at]->on_card[at % 2]) / 4;
  }
  return on_card < kLeastOnCard ? 0 : (2 * mean + least) / 3;
}

std::vector<Candidate> candidates(const Mask& blob, const Mask& card, const Tones& grey) {
  const std::vector<Line> level = level_lines(blob, card, grey);
  const std::vector<Line> upright =
      level_lines(blob.transposed(), card.transposed(), grey.transposed());
  const Counts filled(blob);
  std::vector<Candidate> found;
  for (const Line& top : level) {
    for (const Line& bottom : level) {
      if (bottom.row - top.row < kShortestPrint) continue;
      for (const Line& left : upright) {
        for (const Line& right : upright) {
          const Rectangle box = {top.row, bottom.row, left.row, right.row};
          if (box.width() < kShortestPrint || filled.within(box) < kLeastFill * box.area())
            continue;
          const double shown = shown_between({&top, &bottom, &left, &right});
          if (shown >= kLeastShown) found.push_back({box, shown});
        }
      }
    }
  }
  return found;
}

}  // namespace

double ovalness(const Blob& blob) {
  double y1 = 0, x1 = 0, yy = 0, xy = 0, xx = 0;
  for (const auto& [y, left, right] : blob.runs) {
    const double length = right - left, weight = length / blob.area, x = (left + right - 1) / 2.0;
    y1 += weight * y, x1 += weight * x, yy += weight * y * y, xy += weight * x * y;
    xx += weight * (x * x + length * length / 12);
  }
  yy -= y1 * y1, xy -= x1 * y1, xx -= x1 * x1;
  const double determinant = xx * yy - xy * xy;
  if (determinant <= 0) return 0;
  // A filled ellipse ends two standard deviations from its middle.
  double common = 0;
  for (const auto& [y, left, right] : blob.runs) {
    const double middle = x1 + 0.5 + xy / yy * (y - y1);
    const double half = std::sqrt(std::max(0.0, (4 - (y - y1) * (y - y1) / yy) * determinant / yy));
    common += std::max(
        0.0, std::min<double>(right, middle + half) - std::max<double>(left, middle - half));
  }
  return common / (blob.area + 4 * std::numbers::pi * std::sqrt(determinant) - common);
}

std::vector<Outline> find_outlines(const Blob& blob, const Tones& grey,
                                   const Mask& has_card_colour) {
  Mask own(grey.height, grey.width), taken = own;
  blob.draw(own);
  Mask rest = own;
  for (uint8_t& each : rest.values) each ^= 1;

  struct Turned {
    View view;
    Mask blob;
    Tones grey;
    std::vector<Candidate> candidates;
  };
  std::vector<Turned> views;
  for (const double angle : main_angles(own)) {
    const View view(blob, angle);
    views.push_back({view, view.turned(own), view.interpolated(grey), {}});
    Turned& each = views.back();
    each.candidates = candidates(each.blob, view.turned(rest), each.grey);
    // This ends the search early in most ordinary photographs.
    const auto is_promising = [](const Candidate& one) { return one.shown >= kPromising; };
    if (views.size() == 1 && std::ranges::none_of(each.candidates, is_promising)) return {};
  }

  std::vector<Outline> found;
  while (std::ssize(found) < kMostPrints) {
    const Turned* from = nullptr;
    Candidate best = {};
    double best_gain = 0;
    for (Turned& each : views) {
      if (each.candidates.empty()) continue;
      Mask covered = each.view.turned(taken), free = each.blob;
      std::ranges::transform(free.values, covered.values, free.values.begin(), std::greater<>());
      const Counts covered_counts(covered), free_counts(free);
      std::erase_if(each.candidates, [&](const Candidate& one) {
        return covered_counts.within(one.box) > kMostCovered * one.box.area();
      });
      for (const auto& [box, shown] : each.candidates) {
        const bool is_long = upright_outline(box, 0).elongation() > kLongestUsual;
        const double gain =
            free_counts.within(box) * std::pow(shown, kShownPower) * (is_long ? kLongGain : 1);
        if (gain > best_gain) best_gain = gain, best = {box, shown}, from = &each;
      }
    }
    if (best_gain < kLeastGain * blob.area) break;
    for (const Rectangle& part :
         cut_at_seams(from->grey, from->view.turned(has_card_colour), best.box)) {
      found.push_back(from->view.outline(part, best.shown, grey));
    }
    from->view.cover(best.box, taken);
  }
  return found;
}

}  // namespace tgir::cpu
