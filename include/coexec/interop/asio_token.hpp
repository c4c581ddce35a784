#pragma once

#include <coexec/interop/detail/asio_library.hpp>

#include <functional>
#include <tuple>

namespace coexec {
namespace detail {

/// The executor on which an operation starts and is cancelled, and how to cancel one that has no cancellation
/// slot.
struct AsioTarget {
  net::any_io_executor executor;
  std::function<void()> cancelObject{};
};

/// A LoopCall for an Asio operation. Its initiation, its cancellation and all its handlers run on one strand,
/// which guards the fields.
class AsioCall : public LoopCall, public std::enable_shared_from_this<AsioCall> {
 public:
  using Strand = net::strand<net::any_io_executor>;

  void complete() noexcept {
    isComplete_ = true;
    end();
  }

  const Strand strand;
#ifdef COEXEC_ASIO_HAS_CANCELLATION
  net::cancellation_signal signal;
#endif

 protected:
  explicit AsioCall(AsioTarget target)
      : LoopCall(getForeignLoop(target.executor)),
        strand(target.executor),
        cancelObject_(std::move(target.cancelObject)) {}

  virtual void initiate() noexcept = 0;

 private:
  void postStart() final { post(&AsioCall::initiate); }

  // An object's cancel() misses a composed operation that is between two of its steps.
  bool postCancel() final {
    post(&AsioCall::cancel);
    return static_cast<bool>(cancelObject_);
  }

  void post(void (AsioCall::*step)()) {
    net::post(strand, [self = shared_from_this(), step] { std::invoke(step, *self); });
  }

  void cancel() {
    if (isComplete_) return;
#ifdef COEXEC_ASIO_HAS_CANCELLATION
    if (signal.slot().has_handler()) {
      signal.emit(net::cancellation_type::terminal);
      return;
    }
#endif
    if (cancelObject_) cancelObject_();
  }

  const std::function<void()> cancelObject_;
  bool isComplete_ = false;
};

/// Stores a completion handler's arguments, and converts them to a Task's value or exception.
template <typename... Values>
struct AsioValues {
  using Type = std::tuple_element_t<
      std::min<std::size_t>(sizeof...(Values), 2),
      std::tuple<void, std::tuple_element_t<0, std::tuple<Values..., void>>, std::tuple<Values...>>>;

  void store(Values&&... arguments) { values.emplace(std::move(arguments)...); }

  Type takeResult(bool isStopped) {
    try {
      if (failure) std::rethrow_exception(std::exchange(failure, nullptr));
    } catch (const AsioError& error) {
      if (!isStopped || error.code() != net::error::operation_aborted) throw;
    }
    if (!values && isStopped) throwInterrupted();
    if (!values) throw CancellationException("Asio destroyed the operation's handler without calling it");
    if constexpr (sizeof...(Values) == 1) return std::get<0>(std::move(*values));
    if constexpr (sizeof...(Values) > 1) return std::move(*values);
  }

  std::optional<std::tuple<Values...>> values;
  std::exception_ptr failure;
};

template <typename... Arguments>
struct AsioOutcome : AsioValues<Arguments...> {};

template <typename... Values>
struct AsioOutcome<AsioErrorCode, Values...> : AsioValues<Values...> {
  void store(AsioErrorCode error, Values&&... arguments) {
    if (error) throw AsioError(error);
    AsioValues<Values...>::store(std::move(arguments)...);
  }
};

template <typename... Values>
struct AsioOutcome<std::exception_ptr, Values...> : AsioValues<Values...> {
  void store(const std::exception_ptr& thrown, Values&&... arguments) {
    if (thrown) std::rethrow_exception(thrown);
    AsioValues<Values...>::store(std::move(arguments)...);
  }
};

// NOLINTBEGIN(readability-identifier-naming): Asio dictates these names
template <typename... Arguments>
struct AsioHandler {
  using executor_type = AsioCall::Strand;
  [[nodiscard]] executor_type get_executor() const noexcept { return strand; }
#ifdef COEXEC_ASIO_HAS_CANCELLATION
  using cancellation_slot_type = net::cancellation_slot;
  [[nodiscard]] cancellation_slot_type get_cancellation_slot() const noexcept { return call->signal.slot(); }
#endif
  // NOLINTEND(readability-identifier-naming)

  void operator()(Arguments... arguments) const noexcept {
    outcome->failure = captureException([&] { outcome->store(std::move(arguments)...); });
    call->complete();
  }

  AsioCall::Strand strand;
  std::shared_ptr<AsioCall> call;
  AsioOutcome<Arguments...>* outcome;
};

template <typename Start, typename... Arguments>
class TypedAsioCall final : public AsioCall {
 public:
  using Outcome = AsioOutcome<Arguments...>;

  TypedAsioCall(AsioTarget target, Start start) : AsioCall(std::move(target)), start_(std::move(start)) {}

  static Task<typename Outcome::Type> await(std::shared_ptr<TypedAsioCall> call) {
    Outcome outcome;
    call->outcome_ = &outcome;
    co_return outcome.takeResult(co_await run(std::move(call)));
  }

 private:
  void initiate() noexcept override {
    auto failure =
        captureException([this] { start_(AsioHandler<Arguments...>{strand, shared_from_this(), outcome_}); });
    if (!failure) return;
    outcome_->failure =
        std::exchange(failure, nullptr);  // this thread keeps no reference once the Task resumes
    complete();
  }

  Start start_;
  Outcome* outcome_ = nullptr;
};

template <typename... Arguments>
struct AsioTaskResult {
  using return_type = Task<typename AsioOutcome<Arguments...>::Type>;

  template <typename Initiation, typename Token, typename... InitiationArguments>
  static return_type initiate(Initiation initiation, const Token& token, InitiationArguments... arguments) {
    AsioTarget target = token.getTarget(initiation);
    auto start = [initiation = std::move(initiation),
                  ... arguments = std::move(arguments)](AsioHandler<Arguments...>&& handler) mutable {
      std::move(initiation)(std::move(handler), std::move(arguments)...);
    };
    using Call = TypedAsioCall<decltype(start), Arguments...>;
    return Call::await(std::make_shared<Call>(std::move(target), std::move(start)));
  }
};

class UseTaskOn {
 public:
  explicit UseTaskOn(AsioTarget target) noexcept : target_(std::move(target)) {}
  [[nodiscard]] AsioTarget getTarget(const auto& /*initiation*/) const { return target_; }

 private:
  AsioTarget target_;
};

struct UseTask {
  UseTaskOn operator()(net::any_io_executor executor) const { return UseTaskOn({std::move(executor)}); }

  template <typename Object>
    requires requires(Object& object) { object.get_executor(), object.cancel(); }
  UseTaskOn operator()(Object& object) const {
    return UseTaskOn({object.get_executor(), [&object] {
                        try {
                          object.cancel();
                        } catch (
                            const AsioError&) {  // The object is closed, which has cancelled its operations.
                        }
                      }});
  }

  template <typename Initiation>
  static AsioTarget getTarget(const Initiation& initiation) {
    static_assert(
        requires { initiation.get_executor(); },
        "this operation does not name its executor: pass useTask(executor) or useTask(ioObject)");
    return {initiation.get_executor()};
  }
};

}  // namespace detail

/// The completion token that makes an Asio operation a Task: `co_await timer.async_wait(useTask)`. A leading
/// error code or exception is thrown, and several values are returned as a tuple.
///
/// The operation starts on its own executor, or on the one in `useTask(executor)`. A stop request cancels it
/// through its cancellation slot, and waits for it to end. If it has no slot, as in Boost before 1.77,
/// `useTask(ioObject)` calls that object's cancel(), which ends the object's other operations too.
inline constexpr detail::UseTask useTask;  // NOLINT(readability-identifier-naming): reads as a function

}  // namespace coexec

template <typename Result, typename... Arguments>
class COEXEC_ASIO_NAMESPACE::async_result<coexec::detail::UseTask, Result(Arguments...)>
    : public coexec::detail::AsioTaskResult<std::decay_t<Arguments>...> {};

template <typename Result, typename... Arguments>
class COEXEC_ASIO_NAMESPACE::async_result<coexec::detail::UseTaskOn, Result(Arguments...)>
    : public coexec::detail::AsioTaskResult<std::decay_t<Arguments>...> {};
