// Carries a request's trace id through a pool, a timer and a socket, into every spdlog line.

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>

#include <coexec/coexec.hpp>
#include <iostream>
#include <sstream>
#include <string>

using namespace coexec;
using namespace std::chrono_literals;

const TaskLocal<std::string> kTraceId;

// A pattern flag, so that no logging call has to mention the id.
class TraceIdFlag : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& /*message*/, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    const std::string id = kTraceId.get() != nullptr ? *kTraceId.get() : "-";
    line.append(id.data(), id.data() + id.size());
  }
  std::unique_ptr<custom_flag_formatter> clone() const override { return std::make_unique<TraceIdFlag>(); }
};

// Between processes the id travels as data: here, as the request's one line.
Task<> serve(io::TcpListener& listener, Executor& pool) {
  io::Stream client = co_await listener.accept();
  const auto bound = kTraceId.bind((co_await client.readLine(100)).value());
  spdlog::info("server: read the request on a ring");
  co_await pool.submit([] { spdlog::info("server: computed on the pool"); });
  co_await pool.schedule([] { spdlog::info("server: ran after a delay"); }, 1ms);
  co_await client.writeAll("done\n");
}

Task<> call(std::string id, std::uint16_t port) {
  const auto bound = kTraceId.bind(id);
  io::Stream server = co_await io::connect("127.0.0.1", port);
  co_await server.writeAll(*kTraceId.get() + '\n');
  co_await server.readLine(100);
  spdlog::info("client: got the reply");
}

int main() {
  std::ostringstream lines;
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<TraceIdFlag>('*').set_pattern("[%*] %v");
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::ostream_sink_mt>(lines)));
  spdlog::set_formatter(std::move(formatter));

  auto listener = io::TcpListener::bind("127.0.0.1", 0);
  ThreadPoolExecutor pool;
  IoExecutor rings(1);
  whenAll(rings.submit(serve(listener, pool)), rings.submit(serve(listener, pool)),
          pool.submit(call("4bf92f", listener.localPort())),
          pool.submit(call("a3ce92", listener.localPort())))
      .get();
  pool.submit([] { spdlog::info("no request"); }).get();

  const std::string text = lines.str();
  std::cout << text;
  const auto linesWith = [&text](const std::string& id) {
    int count = 0;
    for (std::size_t at = text.find(id); at != std::string::npos; at = text.find(id, at + 1)) ++count;
    return count;
  };
  return linesWith("[4bf92f]") == 4 && linesWith("[a3ce92]") == 4 && linesWith("[-]") == 1 ? 0 : 1;
}
