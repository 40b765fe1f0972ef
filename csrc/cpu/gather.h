// Copying scattered rows out of memory-mapped tables.
#pragma once

#include <cstdint>
#include <span>

namespace tgir::cpu {

// Copies the rows that start at these addresses to `out`, end to end. With `read_ahead`, the system
// is first told of them all. It then fetches those that are not cached at the same time, and reads
// none of their surroundings, where each page fault would wait for a large read of its own.
void gather(std::span<const uint8_t* const> rows, int64_t row_bytes, bool read_ahead, int threads,
            uint8_t* out);

}  // namespace tgir::cpu
