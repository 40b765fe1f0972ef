#include "cpu/prints/prints.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/prints/card.h"
#include "cpu/prints/outlines.h"
#include "cpu/prints/seams.h"
#include "cpu/prints/stereo.h"

namespace tgir::cpu {
namespace {

constexpr int kSide = 288;  // The longer side at which a scan is examined.
// A page may lie on a scanner's bed, so the search goes on inside what it finds alone.
constexpr int kMostNesting = 1;
// The share of its outline that a sure print shows, and that the best on a page does.
constexpr double kSure = 0.8, kSurest = 0.84;
constexpr double kLeastOvalness = 0.88, kRound = 1.12, kDiscFill = 0.755;
// A rectangle has an ovalness of about 0.83 at any angle, though it may fill only half of its box.
constexpr double kSolidOvalness = 0.8;
// Stamps, labels and colour charts are smaller than this share of the largest print, or longer.
constexpr double kSmallestShare = 0.125, kLongestSmall = 2.3, kLongestLarge = 3.2;
constexpr double kLeastContrast = 8;      // The least standard deviation of a print's tones.
constexpr double kMostUnexplained = 0.3;  // The share of what is pasted that may be no print.
constexpr double kFullBox = 0.9;          // A blob that fills this much of its box is a rectangle.
constexpr double kCompactBlob = 0.55;     // The share of its box that a bitten print still fills.
constexpr double kLeastStraightness = 0.5;
constexpr int kStraightRun = 12;

using Outlines = std::vector<Outline>;

double fill(const Blob& blob) { return 1.0 * blob.area / blob.box.area(); }

// Measures the deviation of the tones inside a box, leaving out its border.
double contrast(const Tones& grey, const Rectangle& box) {
  const int down = box.height() / 8, across = box.width() / 8;
  double sum = 0, squares = 0, count = 1e-9;
  for (int y = box.top + down; y < box.bottom - down; ++y) {
    for (int x = box.left + across; x < box.right - across; ++x) {
      sum += grey[y][x], squares += grey[y][x] * grey[y][x], ++count;
    }
  }
  return std::sqrt(std::max(0.0, squares / count - sum * sum / count / count));
}

bool may_be_print(const Outline& outline, int largest_area, const Tones& grey) {
  const double longest = 2 * outline.area() >= largest_area ? kLongestLarge : kLongestSmall;
  return outline.area() >= kSmallestShare * largest_area && outline.elongation() <= longest &&
         contrast(grey, outline.box) >= kLeastContrast;
}

// Measures how much of a blob's border, away from its box, runs nearly straight. That is high where
// prints touch, and low along a skyline under a sky of the card's colour.
double straightness(const Blob& blob, const Tones& scan) {
  Mask mask(scan.height, scan.width);
  blob.draw(mask);
  int border = 0, straight = 0;
  for (const bool is_turned : {false, true}) {
    if (is_turned) mask = mask.transposed();
    const auto [top, bottom, left, right] = is_turned ? blob.box.transposed() : blob.box;
    for (int y = top + 4; y < bottom - 3; ++y) {
      for (int x = left; x < right; ++x) {
        if (mask[y - 1][x] == mask[y][x]) continue;
        const auto reach = [&](int step) {
          int length = 0;
          for (int at = x + step; at >= left && at < right && length < kStraightRun; at += step) {
            if (mask[y - 2][at] != mask[y - 1][x] || mask[y + 1][at] != mask[y][x]) break;
            ++length;
          }
          return length;
        };
        ++border, straight += reach(-1) + reach(1) >= kStraightRun;
      }
    }
  }
  return border ? 1.0 * straight / border : 0;
}

// Returns the blobs that are large enough, and lie far enough from the rim, to hold a print.
std::vector<Blob> large_blobs(const Mask& pasted) {
  std::vector<Blob> blobs = blobs_of(pasted);
  std::erase_if(blobs, [](const Blob& blob) {
    return std::min(blob.box.height(), blob.box.width()) < kShortestPrint ||
           blob.area < kShortestPrint * kShortestPrint || fill(blob) < 0.25;
  });
  const int largest = blobs.empty() ? 0 : blobs[0].area;
  std::erase_if(blobs, [&](const Blob& blob) { return 30 * blob.area < largest; });
  return blobs;
}

// Returns what is pasted and lies outside the boxes of these prints.
Mask unexplained(Mask pasted, const Outlines& prints) {
  for (const Outline& print : prints) {
    for (int y = print.box.top; y < print.box.bottom; ++y) {
      std::fill(pasted[y] + print.box.left, pasted[y] + print.box.right, 0);
    }
  }
  return pasted;
}

int count(const Mask& mask) { return std::accumulate(mask.values.begin(), mask.values.end(), 0); }

bool is_sure(const Outline& outline) { return outline.shown >= kSure; }

// Returns the prints of a page, or nothing if the blobs do not look like prints on a card.
Outlines prints_among(const std::vector<Blob>& blobs, const Card& card, const Tones& grey) {
  // Coins, plates and buttons on a plain ground are round, whereas oval prints seldom are.
  const auto is_round = [](const Blob& blob) {
    return ovalness(blob) >= kLeastOvalness && upright_outline(blob.box, 0).elongation() < kRound &&
           fill(blob) >= kDiscFill;
  };
  if (2 * std::ranges::count_if(blobs, is_round) > std::ssize(blobs)) return {};
  std::vector<Outlines> by_blob;
  int largest = 0;
  for (const Blob& blob : blobs) {
    const double oval = ovalness(blob);
    by_blob.push_back(oval >= kLeastOvalness ? Outlines{upright_outline(blob.box, oval)}
                                             : find_outlines(blob, grey, card.has_colour));
    for (const Outline& each : by_blob.back()) largest = std::max(largest, each.area());
  }
  std::vector<int> sure_areas;
  double surest = 0;
  for (Outlines& outlines : by_blob) {
    std::erase_if(outlines,
                  [&](const Outline& each) { return !may_be_print(each, largest, grey); });
    for (const Outline& each : outlines) {
      surest = std::max(surest, each.shown);
      if (is_sure(each)) sure_areas.push_back(each.box.area());
    }
  }
  if (surest < kSurest) return {};
  std::ranges::sort(sure_areas);
  const int usual = sure_areas[sure_areas.size() / 2];
  // Beside sure prints, a blob of their size is a print too, however bitten it is.
  const auto is_like_the_sure = [&](const Blob& blob) {
    return 3 * blob.box.area() >= usual && blob.box.area() <= 1.6 * sure_areas.back() &&
           fill(blob) >= kCompactBlob && may_be_print(upright_outline(blob.box, 0), largest, grey);
  };
  Outlines prints;
  int blobs_with_prints = 0;
  for (size_t at = 0; at < blobs.size(); ++at) {
    Outlines& own = by_blob[at];
    const auto is_large = [&](const Outline& each) { return 5 * each.box.area() >= 3 * usual; };
    const bool is_plain =
        std::ranges::any_of(own, is_sure) || std::ranges::count_if(own, is_large) > 1;
    if (!is_plain && is_like_the_sure(blobs[at])) own = {upright_outline(blobs[at].box, 0)};
    std::erase_if(
        own, [&](const Outline& each) { return !is_sure(each) && 3 * each.box.area() < usual; });
    prints.insert(prints.end(), own.begin(), own.end());
    blobs_with_prints += !own.empty();
  }
  const Mask rest = unexplained(card.pasted, prints);
  if (std::max<int>(sure_areas.size(), blobs_with_prints) < 2) return {};
  if (count(rest) > kMostUnexplained * count(card.pasted)) return {};
  // An oval that touches other prints shows only once they have been taken away.
  for (const Blob& blob : large_blobs(dilated(eroded(rest, 3), 3))) {
    const Outline outline = upright_outline(blob.box, 0);
    if (sure_areas.size() > 1 && is_like_the_sure(blob) && outline.elongation() <= kLongestUsual) {
      prints.push_back(outline);
    }
  }
  return prints;
}

// Returns the prints into which seams cut one rectangle, or nothing unless all are of a size.
Outlines prints_in_block(const Rectangle& block, const Card& card, const Tones& grey) {
  Outlines parts;
  for (const Rectangle& part : cut_at_seams(grey, card.has_colour, block)) {
    parts.push_back(upright_outline(part, 1));
  }
  const int largest = std::ranges::max(parts, {}, &Outline::area).area();
  const auto is_fit = [&](const Outline& part) {
    return 1.4 * part.area() >= largest && part.elongation() <= kLongestSmall &&
           contrast(grey, part.box) >= kLeastContrast;
  };
  return parts.size() > 1 && std::ranges::all_of(parts, is_fit) ? parts : Outlines{};
}

// Returns a small copy of a scan, as one plane for each channel.
std::vector<Tones> shrunk(const SimdPath& path, const Pixels& scan, int height, int width) {
  const int channels = scan.channels;
  const auto small = aligned<uint8_t>(height * width * channels);
  Resizer(path, scan).resize(width, height, Filter::kBox, channels, small.get());
  std::vector<Tones> planes(channels, Tones(height, width));
  for (int channel = 0; channel < channels; ++channel) {
    uint8_t* out = planes[channel][0];
    for (int at = 0; at < height * width; ++at) out[at] = small[at * channels + channel];
  }
  return planes;
}

Tones grey_of(const std::vector<Tones>& planes) {
  Tones grey = planes[0];
  if (planes.size() == 1) return grey;
  const uint8_t *green = planes[1][0], *blue = planes[2][0];
  uint8_t* out = grey[0];
  for (int at = 0, end = grey.values.size(); at < end; ++at) {
    out[at] = (out[at] + 2 * green[at] + blue[at]) / 4;
  }
  return grey;
}

// Searches the part `within` of a scan, and returns boxes in the whole scan's normalised
// coordinates.
std::vector<Box> search(const SimdPath& path, const Pixels& scan, const Box& within, int nesting) {
  const int64_t left = within[0] * scan.width, top = within[1] * scan.height;
  const Pixels part = {scan.data + top * scan.stride + left * scan.channels,
                       int64_t(within[3] * scan.height) - top,
                       int64_t(within[2] * scan.width) - left, scan.channels, scan.stride};
  if (std::min(part.height, part.width) < 2 * kShortestPrint) return {};
  const double scale = std::min(1.0, 1.0 * kSide / std::max(part.width, part.height));
  const int height = std::lrint(part.height * scale), width = std::lrint(part.width * scale);
  if (std::min(height, width) < 2 * kShortestPrint) return {};
  const std::vector<Tones> planes = shrunk(path, part, height, width);
  const Tones grey = grey_of(planes);
  const auto in_scan = [&](const Rectangle& box) {
    const auto x = [&](int at) { return (left + 1.0 * at * part.width / width) / scan.width; };
    const auto y = [&](int at) { return (top + 1.0 * at * part.height / height) / scan.height; };
    return Box{x(box.left), y(box.top), x(box.right), y(box.bottom)};
  };

  std::vector<Box> halves, found;
  std::ranges::transform(find_stereo_halves(grey), std::back_inserter(halves), in_scan);
  for (const Card& card : find_cards(planes)) {
    const std::vector<Blob> blobs = large_blobs(card.pasted);
    if (blobs.empty()) continue;
    const Blob& first = blobs[0];
    const auto has_company =
        std::ranges::any_of(blobs.begin() + 1, blobs.end(), [&](const Blob& blob) {
          return blob.area >= kSmallestShare * first.area &&
                 (fill(blob) >= kCompactBlob || ovalness(blob) >= kSolidOvalness);
        });
    Outlines prints;
    if (has_company ||
        (fill(first) < kFullBox && straightness(first, grey) >= kLeastStraightness)) {
      prints = prints_among(blobs, card, grey);
    }
    if (prints.empty() && fill(first) >= kFullBox) {
      if (nesting < kMostNesting) found = search(path, scan, in_scan(first.box), nesting + 1);
      if (found.empty() && halves.empty()) prints = prints_in_block(first.box, card, grey);
    }
    // Shifting finds a stereo card's halves only roughly, so prints that lie apart are better.
    if (halves.empty() || has_company) {
      for (const Outline& each : prints) found.push_back(in_scan(each.box));
    }
    if (!found.empty()) return found;
  }
  return halves;
}

// Orders boxes row by row. A box joins a row if its middle lies above the bottom of the row's
// first.
void sort_for_reading(std::vector<Box>& boxes) {
  std::ranges::stable_sort(boxes, {}, [](const Box& box) { return box[1]; });
  for (auto start = boxes.begin(); start != boxes.end();) {
    const double bottom = (*start)[3];
    const auto end = std::stable_partition(
        start + 1, boxes.end(), [&](const Box& box) { return box[1] + box[3] < 2 * bottom; });
    std::stable_sort(start, end, [](const Box& a, const Box& b) { return a[0] < b[0]; });
    start = end;
  }
}

}  // namespace

std::vector<Box> find_prints(const SimdPath& path, const Pixels& scan) {
  std::vector<Box> boxes = search(path, scan, {0, 0, 1, 1}, 0);
  sort_for_reading(boxes);
  return boxes;
}

}  // namespace tgir::cpu
