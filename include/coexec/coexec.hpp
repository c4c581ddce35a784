#pragma once

#include <coexec/base/cpus.hpp>
#include <coexec/base/errors.hpp>
#include <coexec/compose/event.hpp>
#include <coexec/compose/semaphore.hpp>
#include <coexec/compose/shield.hpp>
#include <coexec/compose/sleep.hpp>
#include <coexec/compose/timeout.hpp>
#include <coexec/executor/completion_service.hpp>
#include <coexec/executor/thread_pool_executor.hpp>
#include <coexec/queue/mpmc_queue.hpp>
#include <coexec/runtime/this_task.hpp>
#include <coexec/task/future.hpp>
#include <coexec/task/future_task.hpp>
#include <coexec/task/promise.hpp>
#include <coexec/task/task.hpp>
