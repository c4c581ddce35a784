#pragma once

#include <coexec/executor/pool_stats.hpp>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace coexec {

/// Reads the statistics of every ThreadPoolExecutor that exists.
/// @returns One PoolStats for each pool, oldest first.
[[nodiscard]] std::vector<PoolStats> allPoolStats();

/// Formats statistics as Prometheus metrics. Each series has a label `pool`. A pool with the same name as an
/// earlier one also has a label `copy`, which counts from 2.
/// @param pools The statistics of each pool.
/// @returns The metrics in Prometheus's text format.
[[nodiscard]] std::string prometheusText(std::span<const PoolStats> pools);

/// Formats the statistics of every ThreadPoolExecutor that exists.
/// @returns The metrics in Prometheus's text format.
[[nodiscard]] std::string prometheusText();

/// The Content-Type with which to serve the result of prometheusText.
inline constexpr std::string_view kPrometheusContentType = "text/plain; version=0.0.4; charset=utf-8";

}  // namespace coexec
