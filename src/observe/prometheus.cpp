#include <coexec/observe/prometheus.hpp>

#include <array>
#include <charconv>
#include <format>
#include <map>
#include <ranges>

#include "base/text.hpp"
#include "executor/pool/thread_pool_impl.hpp"

namespace coexec {
namespace {

struct Metric {
  std::string_view name;
  std::string_view help;
  std::string (*formatValue)(const PoolStats&);
};

template <auto Field>
std::string formatCount(const PoolStats& stats) {
  return std::to_string(stats.*Field);
}

std::string formatLimit(std::optional<std::size_t> limit) {
  return limit && *limit != WorkQueue::kUnbounded ? std::to_string(*limit) : "+Inf";
}

// Not std::format, which has no shortest form that writes 0.0001 without an exponent.
std::string formatSeconds(std::chrono::nanoseconds duration) {
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), std::chrono::duration<double>(duration).count(),
                        std::chars_format::general)
              .ptr};
}

constexpr std::array<Metric, 15> kMetrics{{
    {"threads", "Workers that exist.", formatCount<&PoolStats::poolSize>},
    {"active_threads", "Workers that are running a task.", formatCount<&PoolStats::activeCount>},
    {"largest_threads", "The maximum number of workers that have existed at the same time.",
     formatCount<&PoolStats::largestPoolSize>},
    {"core_threads", "The core pool size.", formatCount<&PoolStats::corePoolSize>},
    {"max_threads", "The maximum pool size.", formatCount<&PoolStats::maximumPoolSize>},
    {"queued_tasks", "Tasks in the queue.", formatCount<&PoolStats::queueSize>},
    {"queue_capacity_tasks", "The capacity of the queue.",
     [](const PoolStats& stats) { return formatLimit(stats.queueCapacity); }},
    {"live_tasks", "Tasks that are queued, scheduled, running or suspended.",
     formatCount<&PoolStats::liveTasks>},
    {"max_live_tasks", "The limit on live tasks.",
     [](const PoolStats& stats) { return formatLimit(stats.maxLiveTasks); }},
    {"completed_tasks_total", "Tasks that workers have finished with, whatever their outcome.",
     formatCount<&PoolStats::completed>},
    {"failed_tasks_total", "Tasks that threw, or that failed without running.",
     formatCount<&PoolStats::failed>},
    {"expired_tasks_total", "Tasks that exceeded maxQueueTime.", formatCount<&PoolStats::expired>},
    {"cancelled_tasks_total", "Accepted tasks that were cancelled or evicted.",
     formatCount<&PoolStats::cancelled>},
    {"rejected_tasks_total", "Calls to the rejection policy.", formatCount<&PoolStats::rejected>},
    {"stolen_tasks_total", "Resumptions and children that one worker stole from another.",
     formatCount<&PoolStats::stolen>},
}};

std::string escapeLabelValue(std::string_view text) {
  std::string escaped;
  for (const char character : detail::sanitizeUtf8(text)) {
    if (character == '\\' || character == '"' || character == '\n') escaped += '\\';
    escaped += character == '\n' ? 'n' : character;
  }
  return escaped;
}

class PrometheusWriter {
 public:
  explicit PrometheusWriter(std::span<const PoolStats> pools) : pools_(pools) {
    std::map<std::string, std::size_t> countByName;
    for (const PoolStats& pool : pools) {
      std::string& labels = labels_.emplace_back(std::format(R"(pool="{}")", escapeLabelValue(pool.name)));
      if (const std::size_t copy = ++countByName[labels]; copy > 1)
        labels += std::format(R"(,copy="{}")", copy);
    }
  }

  void addMetric(const Metric& metric) {
    beginMetric(metric.name, metric.help, metric.name.ends_with("_total") ? "counter" : "gauge");
    for (const auto& [pool, labels] : std::views::zip(pools_, labels_))
      addSample("", labels, metric.formatValue(pool));
  }

  /// Omits a pool whose histogram is empty.
  void addHistogram(std::string_view name, std::string_view help, Histogram PoolStats::* field) {
    beginMetric(name, help, "histogram");
    for (const auto& [pool, labels] : std::views::zip(pools_, labels_)) {
      if ((pool.*field).count() != 0) addHistogramSamples(labels, pool.*field);
    }
  }

  std::string text;

 private:
  void beginMetric(std::string_view name, std::string_view help, std::string_view type) {
    name_ = std::format("coexec_pool_{}", name);
    text += std::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }

  void addSample(std::string_view suffix, std::string_view labels, const auto& value) {
    text += std::format("{}{}{{{}}} {}\n", name_, suffix, labels, value);
  }

  void addHistogramSamples(const std::string& labels, const Histogram& histogram) {
    using std::chrono::nanoseconds;
    for (nanoseconds decade = std::chrono::microseconds(1); decade < std::chrono::seconds(100);
         decade *= 10) {
      for (const nanoseconds bound : {decade, decade * 5 / 2, decade * 5})
        addSample("_bucket", std::format(R"({},le="{}")", labels, formatSeconds(bound)),
                  histogram.countUpTo(bound));
    }
    addSample("_bucket", labels + ",le=\"+Inf\"", histogram.count());
    addSample("_sum", labels, formatSeconds(histogram.sum()));
    addSample("_count", labels, histogram.count());
  }

  std::span<const PoolStats> pools_;
  std::vector<std::string> labels_;
  std::string name_;
};

}  // namespace

std::vector<PoolStats> allPoolStats() {
  return detail::getLivePools() | std::views::transform(&detail::ThreadPoolImpl::getStats) |
         std::ranges::to<std::vector>();
}

std::string prometheusText(std::span<const PoolStats> pools) {
  PrometheusWriter writer(pools);
  for (const Metric& metric : kMetrics) writer.addMetric(metric);
  writer.addHistogram("queue_wait_seconds", "Time from submission to start.", &PoolStats::queueWait);
  writer.addHistogram("run_seconds", "Duration of each run of a task on a worker.", &PoolStats::runTime);
  return std::move(writer.text);
}

std::string prometheusText() { return prometheusText(allPoolStats()); }

}  // namespace coexec
