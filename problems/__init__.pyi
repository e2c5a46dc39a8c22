from . import datasets as datasets
from . import plots as plots
from .clustering.baselines.gpca import GPCA as GPCA
from .clustering.baselines.representation_clustering import (
    LowRankRepresentation as LowRankRepresentation,
)
from .clustering.baselines.representation_clustering import (
    SparseSubspaceClustering as SparseSubspaceClustering,
)
from .clustering.baselines.robust_pca import RobustPCA as RobustPCA
from .clustering.convex.estimator import ConvexClustering as ConvexClustering
from .clustering.distances import principal_angles as principal_angles
from .clustering.distances import projection_distance as projection_distance
from .clustering.distances import subspace_error as subspace_error
from .clustering.k_subspaces import KSubspaces as KSubspaces
from .clustering.pursuit.estimator import SubspacePursuit as SubspacePursuit
from .clustering.subspace_clustering import SubspaceClustering as SubspaceClustering
from .clustering.surface_clustering import SurfaceClustering as SurfaceClustering
from .metrics import clustering_error as clustering_error
from .models.partition import PiecewiseAffine as PiecewiseAffine
from .models.partition import Region as Region
from .persistence import load_model as load_model
from .persistence import save_model as save_model
from .pipeline.fusion import FusionPath as FusionPath
from .pipeline.fusion import fusion_path as fusion_path
from .pipeline.gate import SoftmaxGate as SoftmaxGate
from .pipeline.local_model import LocalModel as LocalModel
from .pipeline.markov import MarkovChain as MarkovChain
from .pipeline.priors import Prior as Prior
from .pipeline.procedure import fit_mixture as fit_mixture
from .regression.estimator import PWARegressor as PWARegressor
from .regression.fused.estimator import FusedRegression as FusedRegression
from .specs.affine_subspace import affine_subspace_problem as affine_subspace_problem
from .specs.convex_clustering import convex_clustering_problem as convex_clustering_problem
from .specs.hyperplane import hyperplane_problem as hyperplane_problem
from .specs.low_rank_representation import low_rank_coefficients as low_rank_coefficients
from .specs.low_rank_representation import (
    low_rank_representation_problem as low_rank_representation_problem,
)
from .specs.projector import projector_problem as projector_problem
from .specs.pursuit import dual_change_below as dual_change_below
from .specs.pursuit import pursuit_problem as pursuit_problem
from .specs.pwa import pwa_problem as pwa_problem
from .specs.robust_pca import robust_pca_problem as robust_pca_problem
from .specs.sparse_representation import (
    sparse_representation_problem as sparse_representation_problem,
)
from .specs.subspace import subspace_problem as subspace_problem
from .specs.surface import quadric_features as quadric_features
from .specs.surface import sphere_features as sphere_features
from .specs.surface import surface_problem as surface_problem
from .sysid.dynamics.estimator import PWARX as PWARX
from .sysid.dynamics.identified import DivergenceWarning as DivergenceWarning
from .sysid.dynamics.identified import ExtrapolationWarning as ExtrapolationWarning
from .sysid.dynamics.verdict import FitWarning as FitWarning
from .sysid.records import RecordWarning as RecordWarning
from .sysid.segments.estimator import SegmentedRegression as SegmentedRegression
from .sysid.switched.estimator import SwitchedARX as SwitchedARX
