#pragma once

#include <coexec/base/detail/pool_allocator.hpp>
#include <coexec/compose/detail/fork_join.hpp>
#include <coexec/runtime/waitable.hpp>

#include <array>
#include <functional>
#include <tuple>
#include <variant>
#include <vector>

namespace coexec::detail {

template <WaitableRange Range>
using ElementOperation = OperationOf<ElementOf<Range>>;

/// The type with which a child's result is stored in a tuple, variant or vector.
template <typename Result>
using Stored =
    std::conditional_t<std::is_void_v<Result>, std::monostate,
                       std::conditional_t<std::is_reference_v<Result>,
                                          std::reference_wrapper<std::remove_reference_t<Result>>, Result>>;

template <Operation Op>
using StoredResultOf = Stored<ResultOf<Op>>;

template <Operation Op>
StoredResultOf<Op> finishAsStored(Op& operation) {
  if constexpr (std::is_void_v<ResultOf<Op>>) {
    operation.finish();
    return {};
  } else {
    return operation.finish();
  }
}

/// A fixed list of children, of any types. Each index is a compile-time constant.
template <typename... Child>
class ChildTuple {
 public:
  template <Operation... Ops>
  explicit ChildTuple(std::in_place_t /*tag*/, Ops&&... operations)
      : elements(std::forward<Ops>(operations)...) {}

  static constexpr std::size_t size() noexcept { return sizeof...(Child); }
  static constexpr std::size_t getForkedCount() noexcept { return ((Child::kIsLeaf ? 0 : 1) + ...); }

  template <typename Visitor>
  void forEachLeaf(Visitor visit) {
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      ((Child::kIsLeaf ? visit(std::get<Index>(elements), std::integral_constant<std::size_t, Index>())
                       : void()),
       ...);
    }(std::index_sequence_for<Child...>());
  }

  /// Calls `visit` with the child at `position` among the children that are not leaves, and with its index.
  template <std::size_t Position = 0, typename Visitor>
  auto visitForked(std::size_t position, Visitor visit) {
    if constexpr (Position + 1 < getForkedCount()) {
      if (position != Position) return visitForked<Position + 1>(position, visit);
    }
    return visit(std::get<getForkedIndex(Position)>(elements),
                 std::integral_constant<std::size_t, getForkedIndex(Position)>());
  }

  std::tuple<Child...> elements;

 private:
  static constexpr std::size_t getForkedIndex(std::size_t position) noexcept {
    constexpr std::array<bool, sizeof...(Child)> kLeafFlags{Child::kIsLeaf...};
    for (std::size_t index = 0; index < size(); ++index) {
      if (!kLeafFlags[index] && position-- == 0) return index;
    }
    return 0;
  }
};

/// Any number of children of one type, with the same interface as ChildTuple.
template <typename Child>
class ChildVector {
 public:
  template <WaitableRange Range>
  ChildVector(std::in_place_t /*tag*/, Range&& range) {
    if constexpr (std::ranges::sized_range<Range>) elements.reserve(std::ranges::size(range));
    for (auto&& element : range) elements.emplace_back(toOperation(static_cast<ElementOf<Range>>(element)));
  }
  ChildVector(ChildVector&&) noexcept = default;

  [[nodiscard]] std::size_t size() const noexcept { return elements.size(); }
  [[nodiscard]] std::size_t getForkedCount() const noexcept { return Child::kIsLeaf ? 0 : size(); }

  template <typename Visitor>
  void forEachLeaf(Visitor visit) {
    for (std::size_t index = 0; Child::kIsLeaf && index < size(); ++index) visit(elements[index], index);
  }

  template <typename Visitor>
  auto visitForked(std::size_t position, Visitor visit) {
    return visit(elements[position], position);
  }

  std::vector<Child, PoolAllocator<Child>> elements;
};

}  // namespace coexec::detail
