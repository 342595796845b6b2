#pragma once

// All of Farside's public API.

#include <farside/checkpoint.hpp>
#include <farside/error.hpp>
#include <farside/handler_lock.hpp>
#include <farside/job.hpp>
