#include "solver/expr.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "absl/hash/hash.h"
#include "solver/ranges.h"

namespace shapeproof {
namespace {

// Past these an expression is an overflow, which keeps recursion and printing bounded.
constexpr int kMaxDepth = 256;
constexpr int64_t kMaxTreeSize = 100000;

struct NodeHash {
  size_t operator()(const ExprNode* node) const {
    size_t hash = absl::HashOf(node->kind, static_cast<uint64_t>(node->constant));
    for (const Expr& arg : node->args) {
      hash = absl::HashOf(hash, arg.node(), static_cast<uint64_t>(arg.constant().value_or(0)));
    }
    for (const Wide coefficient : node->coefficients) {
      hash = absl::HashOf(hash, static_cast<uint64_t>(coefficient));
    }
    return hash;
  }
};

struct NodeEqual {
  bool operator()(const ExprNode* a, const ExprNode* b) const {
    return a->kind == b->kind && a->constant == b->constant && a->coefficients == b->coefficients &&
           std::equal(a->args.begin(), a->args.end(), b->args.begin(), b->args.end(),
                      [](const Expr& x, const Expr& y) { return x.Is(y); });
  }
};

// What is done, to which nodes, and the value of the operand that is no node.
using Operation = std::tuple<int, const ExprNode*, const ExprNode*, int64_t>;

const ExprNode& OverflowNode() {
  static const auto* const node = new ExprNode;
  return *node;
}

Expr NodeOrItsValue(const ExprNode* node) {
  return node->range.IsPoint() ? Expr(node->range.low) : Expr(node);
}

}  // namespace

Expr Expr::Overflow() { return Expr(&OverflowNode()); }

const std::vector<Expr>& Expr::args() const {
  return node_ == nullptr ? OverflowNode().args : node_->args;
}

const std::vector<const ExprNode*>& Expr::symbols() const {
  return node_ == nullptr ? OverflowNode().symbols : node_->symbols;
}

bool ComesBefore(const Expr& a, const Expr& b) {
  if (a.node() != nullptr && b.node() != nullptr) return a.node()->id < b.node()->id;
  if (a.node() != nullptr || b.node() != nullptr) return b.node() == nullptr;
  return a.constant() < b.constant();
}

struct ExprPool::Storage {
  ExprNode* Add(ExprNode node) {
    node.id = static_cast<int>(nodes.size());
    return &nodes.emplace_back(std::move(node));
  }

  std::deque<ExprNode> nodes;
  std::unordered_set<const ExprNode*, NodeHash, NodeEqual> interned;
  std::unordered_map<Operation, std::optional<Expr>, absl::Hash<Operation>> results;
};

std::optional<Expr>* ExprPool::ResultOf(int operation, const Expr& a, const Expr& b) {
  const ExprNode* node = a.node() != nullptr ? a.node() : b.node();
  const Wide constant = (a.node() != nullptr ? b : a).constant().value_or(0);
  if (node == nullptr || node->pool == nullptr || !FitsInt64(constant)) return nullptr;
  return &node->pool->storage_->results[{operation, a.node(), b.node(), constant}];
}

ExprPool::ExprPool() : storage_(std::make_unique<Storage>()) {}
ExprPool::~ExprPool() = default;

Expr ExprPool::Symbol(std::string name, Interval range) {
  ExprNode* node = storage_->Add({});
  node->kind = ExprKind::kSymbol;
  node->pool = this;
  node->name = std::move(name);
  node->range = range;
  node->symbols = {node};
  return Expr(node);
}

Expr ExprPool::Intern(ExprKind kind, std::vector<Expr> args, std::vector<Wide> coefficients,
                      Wide constant) {
  ExprNode wanted;
  wanted.kind = kind;
  wanted.args = std::move(args);
  wanted.coefficients = std::move(coefficients);
  wanted.constant = constant;
  for (const Expr& arg : wanted.args) {
    if (arg.overflowed()) return arg;
    if (arg.node() == nullptr) continue;
    wanted.pool = arg.node()->pool;
    wanted.depth = std::max(wanted.depth, arg.node()->depth + 1);
    wanted.tree_size += arg.node()->tree_size;
  }
  // Where a divisor may be 0, its printed form repeats it, and a remainder's dividend too.
  if ((kind == ExprKind::kDiv || kind == ExprKind::kMod) && wanted.args[1].range().Contains(0)) {
    for (size_t i = kind == ExprKind::kMod ? 0 : 1; i < wanted.args.size(); ++i) {
      if (const ExprNode* repeated = wanted.args[i].node()) wanted.tree_size += repeated->tree_size;
    }
  }
  if (wanted.pool == nullptr || wanted.depth > kMaxDepth || wanted.tree_size > kMaxTreeSize) {
    return Expr::Overflow();
  }
  Storage& storage = *wanted.pool->storage_;
  if (const auto found = storage.interned.find(&wanted); found != storage.interned.end()) {
    return NodeOrItsValue(*found);
  }
  for (const Expr& arg : wanted.args) {
    std::vector<const ExprNode*> merged;
    std::set_union(wanted.symbols.begin(), wanted.symbols.end(), arg.symbols().begin(),
                   arg.symbols().end(), std::back_inserter(merged),
                   [](const ExprNode* a, const ExprNode* b) { return a->id < b->id; });
    wanted.symbols = std::move(merged);
  }
  ExprNode* node = storage.Add(std::move(wanted));
  storage.interned.insert(node);
  node->range = Ranges().Derive(*node);
  return NodeOrItsValue(node);
}

}  // namespace shapeproof
