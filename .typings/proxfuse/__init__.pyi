from framework import *
