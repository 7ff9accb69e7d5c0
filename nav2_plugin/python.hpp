// The embedded interpreter. Python's errors come out of it as nav2_core's exceptions.

#ifndef ASTAR_PLANNER__PYTHON_HPP_
#define ASTAR_PLANNER__PYTHON_HPP_

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <functional>
#include <memory>

#include "rclcpp/parameter_value.hpp"

namespace astar_planner::python
{

// Holds the GIL, which all that follows needs. The first one starts the interpreter.
class Gil
{
public:
  Gil();
  ~Gil() {PyGILState_Release(state_);}
  Gil(const Gil &) = delete;

private:
  PyGILState_STATE state_;
};

// Lets go of it for a while.
class NoGil
{
public:
  NoGil()
  : state_(PyEval_SaveThread()) {}
  ~NoGil() {PyEval_RestoreThread(state_);}
  NoGil(const NoGil &) = delete;

private:
  PyThreadState * state_;
};

struct Release
{
  void operator()(PyObject * object) const {Py_DECREF(object);}
};
using Object = std::unique_ptr<PyObject, Release>;

// Owns a new reference. Given null, it throws what stands for Python's error.
Object checked(PyObject * result);

// astar_planner.nav2.plugin
Object plugin_module();

// A Python function. `body` takes the tuple of arguments, and returns as Python's C API does.
Object function(std::function<PyObject * (PyObject *)> body);

Object from_parameter(const rclcpp::ParameterValue & value);
rclcpp::ParameterValue to_parameter(PyObject * value);

}  // namespace astar_planner::python

#endif  // ASTAR_PLANNER__PYTHON_HPP_
