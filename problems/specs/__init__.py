"""One formula a file: data in, problem out."""
