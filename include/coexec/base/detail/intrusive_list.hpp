#pragma once

#include <coexec/base/detail/assert.hpp>

#include <utility>

namespace coexec::detail {

/// A singly linked FIFO of nodes that have a `next` member.
template <typename Node>
class IntrusiveQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return first_ == nullptr; }

  void push(Node& node) noexcept {
    node.next = nullptr;
    (first_ == nullptr ? first_ : last_->next) = &node;
    last_ = &node;
  }

  Node* pop() noexcept {
    Node* node = first_;
    if (node != nullptr) first_ = node->next;
    return node;
  }

  /// Moves all of `other` to the back.
  void append(IntrusiveQueue& other) noexcept {
    if (other.empty()) return;
    (first_ == nullptr ? first_ : last_->next) = std::exchange(other.first_, nullptr);
    last_ = other.last_;
  }

 private:
  Node* first_ = nullptr;
  Node* last_ = nullptr;
};

/// The base of a node in an IntrusiveList. A copy is not linked.
class IntrusiveListNode {
 public:
  constexpr IntrusiveListNode() noexcept = default;
  IntrusiveListNode(const IntrusiveListNode& /*other*/) noexcept {}
  IntrusiveListNode& operator=(const IntrusiveListNode&) = delete;

  [[nodiscard]] bool isLinked() const noexcept { return next_ != nullptr; }

 private:
  template <typename>
  friend class IntrusiveList;

  IntrusiveListNode* previous_ = nullptr;
  IntrusiveListNode* next_ = nullptr;
};

/// A circular doubly linked list, one pointer in size, that removes any node in constant time.
template <typename Node>
class IntrusiveList {
 public:
  [[nodiscard]] bool empty() const noexcept { return first_ == nullptr; }
  [[nodiscard]] Node* front() const noexcept { return static_cast<Node*>(first_); }

  /// Returns the successor of `node`, or null if it is the last.
  [[nodiscard]] Node* after(const IntrusiveListNode& node) const noexcept {
    COEXEC_ASSERT(node.isLinked());
    return node.next_ == first_ ? nullptr : static_cast<Node*>(node.next_);
  }

  void pushBack(IntrusiveListNode& node) noexcept {
    COEXEC_ASSERT(!node.isLinked());
    if (first_ == nullptr) {
      first_ = node.previous_ = node.next_ = &node;
      return;
    }
    node.next_ = first_;
    node.previous_ = std::exchange(first_->previous_, &node);
    node.previous_->next_ = &node;
  }

  void pushFront(IntrusiveListNode& node) noexcept {
    pushBack(node);
    first_ = &node;
  }

  /// Does nothing if `node` is not linked. Otherwise it must be in this list.
  void remove(IntrusiveListNode& node) noexcept {
    IntrusiveListNode* successor = std::exchange(node.next_, nullptr);
    if (successor == nullptr) return;
    COEXEC_ASSERT(first_ != nullptr && successor->previous_ == &node);
    if (successor == &node) {
      COEXEC_ASSERT(first_ == &node);
      first_ = nullptr;
      return;
    }
    successor->previous_ = node.previous_;
    node.previous_->next_ = successor;
    if (first_ == &node) first_ = successor;
  }

  Node* popFront() noexcept {
    Node* node = front();
    if (node != nullptr) remove(*first_);
    return node;
  }

 private:
  IntrusiveListNode* first_ = nullptr;
};

}  // namespace coexec::detail
