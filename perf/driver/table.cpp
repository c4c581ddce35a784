#include "driver/table.hpp"

#include <algorithm>
#include <iomanip>
#include <ostream>
#include <sstream>

namespace perf {
namespace {

using Rounds = std::vector<benchmark::BenchmarkReporter::Run>;
using Row = std::vector<std::string>;

struct Spread {
  double least;
  double median;
  double most;
};

Spread spreadOf(const Rounds& rounds, const std::string& counter) {
  std::vector<double> values;
  for (const auto& round : rounds) values.push_back(round.counters.at(counter));
  std::ranges::sort(values);
  const double median = (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
  return Spread{values.front(), median, values.back()};
}

// Three digits, or all those before the point.
std::string text(double number) {
  std::ostringstream out;
  if (number >= 100) {
    out << std::fixed << std::setprecision(0) << number;
  } else {
    out << std::setprecision(3) << number;
  }
  return out.str();
}

std::string range(const Spread& spread) {
  std::ostringstream out;
  if (spread.least != spread.most) out << '(' << text(spread.least) << '-' << text(spread.most) << ')';
  return out.str();
}

// `alignment` has an 'l' or an 'r' for each column.
void print(std::ostream& out, const std::vector<Row>& rows, const std::string& alignment) {
  std::vector<std::size_t> widths(alignment.size());
  for (const Row& row : rows)
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());

  for (const Row& row : rows) {
    std::ostringstream line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line << "  " << (alignment[column] == 'l' ? std::left : std::right)
           << std::setw(static_cast<int>(widths[column])) << row[column];
    }
    out << line.str().substr(0, line.str().find_last_not_of(' ') + 1) << '\n';
  }
  out.flush();
}

void printMedians(std::ostream& out, const Contest& contest, const Rounds& rounds) {
  const Workload& workload = contest.workload();
  out << '\n' << workload.name << ": " << workload.summary << " [" << workload.request.format() << "]\n";

  std::vector<Row> rows{{""}};
  std::string alignment = "l";
  std::vector<Figure> columns;
  for (const Figure& figure : workload.figures) {
    // A figure with two targets is listed twice.
    if (std::ranges::find(columns, figure.key, &Figure::key) != columns.end()) continue;
    columns.push_back(figure);
    rows.front().insert(rows.front().end(), {figure.unit, ""});
    alignment += "rl";
  }
  for (const auto& entrant : contest.entrants()) {
    if (!entrant.failure.empty()) {
      out << "  " << entrant.contestant.name << " FAILED: " << entrant.failure << '\n';
      continue;
    }
    Row& row = rows.emplace_back(Row{entrant.contestant.name});
    for (const Figure& figure : columns) {
      const Spread spread = spreadOf(rounds, figureCounter(figure, entrant.contestant.name));
      row.insert(row.end(), {text(spread.median), range(spread)});
    }
  }
  print(out, rows, alignment);
}

}  // namespace

bool Table::ReportContext(const Context& context) {
  PrintBasicContext(&GetOutputStream(), context);
  return true;
}

void Table::ReportRuns(const std::vector<Run>& runs) {
  // Google Benchmark's statistics follow the rounds in a call of their own, and there are none for one round.
  if (runs.front().run_type == Run::RT_Aggregate) return;
  const Contest& contest = *std::ranges::find(contests_, runs.front().run_name.function_name,
                                              [](const Contest& each) { return each.workload().name; });
  printMedians(GetOutputStream(), contest, runs);
  for (const auto& entrant : contest.entrants()) failures_ += !entrant.failure.empty();
}

}  // namespace perf
