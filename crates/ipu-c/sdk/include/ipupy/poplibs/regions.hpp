// Lists of intervals: joining them, and sharing them out between workers.
#pragma once

#include "call.hpp"

#include <climits>

namespace ipupy {

typedef std::vector<poplar::Interval> Intervals;
typedef std::vector<Intervals> IntervalLists;

inline std::size_t numElements(const Intervals &intervals) {
  std::size_t count = 0;
  for (const poplar::Interval &interval : intervals) count += interval.size();
  return count;
}

/// The elements from `begin` to `end` of some intervals that are laid end to end.
inline Intervals stretchOf(const Intervals &intervals, std::size_t begin, std::size_t end) {
  Intervals stretch;
  std::size_t passed = 0;
  for (const poplar::Interval &interval : intervals) {
    const std::size_t first = std::max(begin, passed), last = std::min(end, passed + interval.size());
    if (first < last)
      stretch.push_back({interval.begin() + (first - passed), interval.begin() + (last - passed)});
    passed += interval.size();
  }
  return stretch;
}

} // namespace ipupy

namespace poputil {

/// Sorts the intervals, joins those that touch, and drops those that are empty.
inline void mergeAdjacentRegions(ipupy::Intervals &regions) {
  std::sort(regions.begin(), regions.end());
  ipupy::Intervals merged;
  for (const poplar::Interval &region : regions) {
    if (!merged.empty() && merged.back().end() == region.begin())
      merged.back() = {merged.back().begin(), region.end()};
    else if (region.size() > 0) merged.push_back(region);
  }
  regions.swap(merged);
}

inline void mergeAdjacentRegions(ipupy::IntervalLists &mapping) {
  for (ipupy::Intervals &regions : mapping) mergeAdjacentRegions(regions);
}

inline ipupy::Intervals flattenIntervals(const ipupy::IntervalLists &intervals) {
  ipupy::Intervals all;
  for (const ipupy::Intervals &list : intervals)
    for (const poplar::Interval &interval : list) all.push_back(interval);
  return all;
}

inline std::size_t intervalSequenceNumElements(const ipupy::IntervalLists &seq) {
  return ipupy::numElements(flattenIntervals(seq));
}

/// Shares regions out evenly, in multiples of `grainSize`. Here each region is a list of intervals.
inline std::vector<ipupy::IntervalLists> splitRegions(const ipupy::IntervalLists &regions, unsigned grainSize,
                                                      unsigned maxPartitions,
                                                      unsigned minElementsPerPartition = 0,
                                                      unsigned maxElementsPerPartition = UINT_MAX,
                                                      unsigned maxElementsPerRegion = UINT_MAX) {
  std::vector<std::size_t> lengths;
  for (const ipupy::Intervals &region : regions) lengths.push_back(ipupy::numElements(region));
  const IpupySplitLimits limits = {grainSize, maxPartitions, minElementsPerPartition, maxElementsPerPartition,
                                   maxElementsPerRegion};
  const auto numbers = ipupy::Object(ipupy_poputil_split_regions(ipupy::sizes(lengths), limits)).sizes();
  std::vector<ipupy::IntervalLists> partitions;
  for (std::size_t i = 0; i < numbers.size(); i += 4) {
    partitions.resize(numbers[i] + 1);
    partitions.back().push_back(ipupy::stretchOf(regions[numbers[i + 1]], numbers[i + 2], numbers[i + 3]));
  }
  return partitions;
}

inline ipupy::IntervalLists splitRegions(const ipupy::Intervals &regions, unsigned grainSize,
                                         unsigned maxPartitions, unsigned minElementsPerPartition = 0,
                                         unsigned maxElementsPerPartition = UINT_MAX,
                                         unsigned maxElementsPerRegion = UINT_MAX) {
  ipupy::IntervalLists lists, partitions;
  for (const poplar::Interval &region : regions) lists.push_back(ipupy::Intervals(1, region));
  for (const auto &partition : splitRegions(lists, grainSize, maxPartitions, minElementsPerPartition,
                                            maxElementsPerPartition, maxElementsPerRegion))
    partitions.push_back(flattenIntervals(partition));
  return partitions;
}

inline ipupy::IntervalLists splitRegionsBetweenWorkers(const poplar::Target &target,
                                                       const ipupy::Intervals &regions, unsigned grainSize,
                                                       unsigned minElementsPerPartition = 0,
                                                       unsigned maxElementsPerPartition = UINT_MAX,
                                                       unsigned maxElementsPerRegion = UINT_MAX) {
  return splitRegions(regions, grainSize, target.getNumWorkerContexts(), minElementsPerPartition,
                      maxElementsPerPartition, maxElementsPerRegion);
}

inline std::vector<ipupy::IntervalLists>
splitRegionsBetweenWorkers(const poplar::Target &target, const ipupy::IntervalLists &regions,
                           unsigned grainSize, unsigned minElementsPerPartition = 0,
                           unsigned maxElementsPerPartition = UINT_MAX,
                           unsigned maxElementsPerRegion = UINT_MAX) {
  return splitRegions(regions, grainSize, target.getNumWorkerContexts(), minElementsPerPartition,
                      maxElementsPerPartition, maxElementsPerRegion);
}

} // namespace poputil
