#include "tcp_server.hpp"

#include <coexec/coexec.hpp>

#include <csignal>
#include <cstdint>
#include <iostream>
#include <string>
#include <system_error>

#include "parse_number.hpp"

using namespace coexec;
using namespace std::chrono_literals;

namespace {

constexpr const char* kUsage = "[--host 127.0.0.1] [--port 0] [--max-connections 1000] [--timeout-ms 30000]";

struct Options {
  std::string host = "127.0.0.1";
  std::uint16_t port = 0;
  unsigned maxConnections = 1000;
  std::chrono::milliseconds timeout = 30s;
};

Options parseOptions(int argc, char** argv) {
  Options options;
  for (int i = 1; i < argc; i += 2) {
    const std::string name = argv[i];
    auto value = [&] {
      return i + 1 < argc ? argv[i + 1] : throw std::invalid_argument(name + " needs a value");
    };
    if (name == "--host") {
      options.host = value();
    } else if (name == "--port") {
      options.port = parseNumber<std::uint16_t>(value());
    } else if (name == "--max-connections") {
      options.maxConnections = parseNumber<unsigned>(value(), 1);
    } else if (name == "--timeout-ms") {
      options.timeout = std::chrono::milliseconds(parseNumber<unsigned>(value(), 1));
    } else {
      throw std::invalid_argument("there is no option " + name);
    }
  }
  return options;
}

bool clientHasLeft(const std::error_code& error) {
  return error == std::errc::connection_reset || error == std::errc::broken_pipe ||
         error == std::errc::not_connected;
}

class Server {
 public:
  Server(const Options& options, const ConnectionHandler& serve)
      : listener_(io::TcpListener::bind(options.host, options.port)),
        places_(options.maxConnections),
        timeout_(options.timeout),
        serve_(serve) {}

  Task<> run() {
    // One connection's failure is reported on stderr, and the others go on.
    co_await withScope(OnFailure::Report, [this](TaskScope& connections) -> Task<> {
      auto signal = io::waitForSignal({SIGTERM, SIGINT});  // Armed before anyone is told the port.
      std::cout << "listening on port " << listener_.localPort() << '\n' << std::flush;
      co_await whenAny(std::move(signal), acceptForEver(connections));
      connections.requestStop();
      listener_.close();
    });
  }

 private:
  Task<> acceptForEver(TaskScope& connections) {
    for (;;) {
      // At the limit, new clients wait in the kernel's backlog.
      Semaphore::Permit place = co_await places_.acquire();
      try {
        io::Stream client = co_await listener_.accept();
        connections.spawn(serveClient(std::move(place), std::move(client)));
        continue;
      } catch (const std::system_error& error) {
        std::cerr << error.what() << '\n';
      }
      co_await sleepFor(100ms);  // Most likely out of descriptors, until some client leaves.
    }
  }

  Task<> serveClient([[maybe_unused]] Semaphore::Permit place, io::Stream client) {
    try {
      co_await serve_(client, timeout_);
    } catch (const TimeoutException&) {
      // Hanging up on a silent client is routine.
    } catch (const std::system_error& error) {
      if (!clientHasLeft(error.code())) throw;
    }
  }

  io::TcpListener listener_;
  Semaphore places_;
  std::chrono::milliseconds timeout_;
  const ConnectionHandler& serve_;
};

}  // namespace

int runTcpServer(int argc, char** argv, const ConnectionHandler& serve) {
  try {
    Server server(parseOptions(argc, argv), serve);
    IoExecutor rings;
    rings.submit(server.run()).get();
    return 0;
  } catch (const std::invalid_argument& error) {
    std::cerr << error.what() << "\nUsage: " << argv[0] << ' ' << kUsage << '\n';
    return 2;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
